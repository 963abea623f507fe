//! The macro's error messages, and the near misses that compile. What it does with them is tested
//! with `vicky-core`.

#[test]
fn a_mistake_compiles_or_is_explained_at_the_offending_token() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/misuse/*.rs");
    cases.pass("tests/accepted/*.rs");
}
