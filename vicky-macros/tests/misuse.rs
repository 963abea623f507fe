//! The macro's error messages. What it accepts is tested with `vicky-core`.

#[test]
fn misuse_is_explained_at_the_offending_token() {
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");
}
