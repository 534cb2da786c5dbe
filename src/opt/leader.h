// Part of the "layout" pass: chooses the operand whose order in memory a node will follow.
#pragma once

#include "opt/rewriter.h"
#include "opt/strided.h"

// Finds the operand among the node's first `count` whose order to follow. False if the node already
// works in that operand's shape and order.
bool find_leader(Rewriter *r, const Node *node, int count, Strided *leader);
