// The blob store. Equal bytes are held once, and so are a joined blob and its parts.
#include <string.h>

#include "support/fixture.h"

static void equal_bytes_are_one_blob(Ir *ir) {
    Blob *blob = blob_intern(ir->blobs, "tallow", 6);
    assert_ptr_equal(blob_intern(ir->blobs, "tallow", 6), blob);
    assert_ptr_not_equal(blob_intern(ir->blobs, "fallow", 6), blob);
    blob_store_settle(ir->blobs);
    assert_memory_equal(blob_data(blob_intern(ir->blobs, "tallow", 6)), "tallow", 6);
}

static Blob *join_letters(BlobStore *store, Blob **parts) {
    parts[0] = blob_borrow(store, "abcd", 4, false);
    parts[1] = blob_borrow(store, "XY", 2, false);
    return blob_join(&(BlobJoin){parts, 2, 2});
}

static bool restore_copy(const BlobForm *form, void *bytes, Error *error) {
    (void)error;
    memcpy(bytes, form->data, form->size);
    return true;
}

static void a_form_of_the_whole_restores_the_parts(Ir *ir) {
    Blob *parts[2];
    Blob *whole = join_letters(ir->blobs, parts);
    const void *bytes = blob_bytes(whole);
    assert_memory_equal(bytes, "abXcdY", 6);
    BlobForm *form = blob_add_form(whole, "copy", 4, 6, NULL);
    memcpy(form->data, bytes, 6);
    form->restore = restore_copy;
    blob_store_settle(ir->blobs);
    assert_int_equal(blob_store_size(ir->blobs), 6);
    assert_memory_equal(blob_bytes(parts[1]), "XY", 2);
    assert_memory_equal(blob_bytes(parts[0]), "abcd", 4);
    blob_store_settle(ir->blobs);
    assert_int_equal(blob_store_size(ir->blobs), 6);
}

static void a_whole_without_a_form_is_put_together_again(Ir *ir) {
    Blob *parts[2];
    Blob *whole = join_letters(ir->blobs, parts);
    blob_bytes(whole);
    blob_store_settle(ir->blobs);
    assert_int_equal(blob_store_size(ir->blobs), 6);
    assert_memory_equal(blob_bytes(whole), "abXcdY", 6);
}

static void a_kept_whole_outlasts_the_next_one(Ir *ir) {
    Blob *parts[2];
    Blob *others[2];
    const void *kept = blob_keep(join_letters(ir->blobs, parts));
    blob_bytes(join_letters(ir->blobs, others));
    blob_store_settle(ir->blobs);
    assert_int_equal(blob_store_size(ir->blobs), 12);
    assert_memory_equal(kept, "abXcdY", 6);
    assert_memory_equal(blob_bytes(parts[0]), "abcd", 4);
}

static void a_blob_is_part_of_one_whole_only(Ir *ir) {
    Blob *parts[2];
    Blob *whole = join_letters(ir->blobs, parts);
    assert_ptr_equal(blob_join(&(BlobJoin){parts, 2, 2}), whole);
    assert_null(blob_join(&(BlobJoin){parts, 2, 1}));
    Blob *other = blob_borrow(ir->blobs, "12", 2, false);
    assert_null(blob_join(&(BlobJoin){(Blob *[]){other, parts[1]}, 2, 2}));
    assert_null(blob_join(&(BlobJoin){(Blob *[]){other, whole}, 2, 2}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ir_unit_test(equal_bytes_are_one_blob),
        ir_unit_test(a_form_of_the_whole_restores_the_parts),
        ir_unit_test(a_whole_without_a_form_is_put_together_again),
        ir_unit_test(a_kept_whole_outlasts_the_next_one),
        ir_unit_test(a_blob_is_part_of_one_whole_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
