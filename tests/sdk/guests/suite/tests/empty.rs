#[test]
fn empty() {
    assert_eq!(suite::share(2, 3), 0);
}
