"""Early starts and clusters. The kernel tests, which a GPU has passed too, cover wgmma."""

import numpy as np
import pytest
from standin_driver import LAUNCH_FAILED, SUCCESS

CLUSTER, EARLY = 4, 6
INVALID_CLUSTER_SIZE = 912
FOR_HOPPER = "-ptx -arch=compute_90a"
PAIR = {"grid": (1, 2, 1), "attributes": [(CLUSTER, 1, 2, 1)]}


@pytest.mark.parametrize(
    ("early", "waits", "status"), [(1, 1, SUCCESS), (0, 0, SUCCESS), (1, 0, LAUNCH_FAILED)]
)
def test_a_kernel_that_starts_early_must_wait(gpu, nvcc, early, waits, status):
    cell = np.array([41], np.int32)
    image = nvcc("hopper", FOR_HOPPER)
    assert gpu.run(image, "add_one_early", [cell, waits], attributes=[(EARLY, early)]) == status
    assert cell[0] == 42 if status == SUCCESS else "missing griddepcontrol.wait" in gpu.report


def test_blocks_of_a_cluster_read_each_other(gpu, nvcc):
    numbers = np.arange(4, dtype=np.float32)
    assert gpu.run(nvcc("hopper", FOR_HOPPER), "swap_blocks", [numbers, 1, 1], **PAIR) == SUCCESS
    assert numbers.tolist() == [1, 0, 2, 3]


@pytest.mark.parametrize("barriers", [[0, 1], [1, 0]])
def test_missing_cluster_barrier(gpu, nvcc, barriers):
    arguments = [np.zeros(2, np.float32), *barriers]
    assert gpu.run(nvcc("hopper", FOR_HOPPER), "swap_blocks", arguments, **PAIR) == LAUNCH_FAILED
    assert "missing cluster barrier" in gpu.report


def test_clusters_must_divide_the_grid(gpu, nvcc):
    arguments, shape = [np.zeros(3, np.float32), 1, 1], PAIR | {"grid": (1, 3, 1)}
    status = gpu.run(nvcc("hopper", FOR_HOPPER), "swap_blocks", arguments, **shape)
    assert status == INVALID_CLUSTER_SIZE


@pytest.mark.parametrize(("capability", "target"), [(89, 80), (90, 90), (120, 80)])
def test_code_for_sm_90a_runs_only_there(driver, nvcc, capability, target):
    compiled_for = 5
    both = " ".join(f"-gencode arch=compute_{each},code=compute_{each}" for each in ("80", "90a"))
    driver.set("capability", capability)
    driver.start()
    function = driver.function(nvcc("faults", f"-fatbin -Xfatbin -compress=false {both}"), "trap")
    assert driver.get("cuFuncGetAttribute", compiled_for, function) == target
