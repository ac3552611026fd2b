//! One till, as a module and as a component, under one spec.

use proviso::component::CheckedComponent;
use proviso::{CheckedModule, Spec, Violation};
use wasmtime::{Engine, Linker, Result, component};

pub const PRICES: &str = "test:till/prices@1.0.0";
/// The item that the guest charges twice.
pub const OVERCHARGED: i32 = 7;
/// The item that the host gives no price.
pub const FREE: i32 = 0;

const RULES: &str = r#"
invariant = "total() < 1000"
functions.total.pure = true
functions.buy = { args.item = "it >= 0", fn = "total() == old(total()) + ret" }
functions.split = { raises = [], optional = true }
functions.grow = { raises = [], optional = true }
imports."*price" = { signature = "(item: s32) -> s32", requires = "outer.buy.item == item", ret = "it > 0" }
"#;

pub fn spec(text: &str) -> Spec {
    Spec::parse("till", text).unwrap()
}

pub fn till_module(engine: &Engine) -> CheckedModule {
    CheckedModule::new(engine, include_str!("guests/till.wat"), &spec(RULES)).unwrap()
}

pub fn till_component(engine: &Engine) -> CheckedComponent {
    till_component_under(engine, RULES)
}

pub fn till_component_under(engine: &Engine, rules: &str) -> CheckedComponent {
    CheckedComponent::new(engine, include_str!("guests/till_component.wat"), &spec(rules)).unwrap()
}

pub fn module_linker<T: 'static>(engine: &Engine) -> Linker<T> {
    let mut linker = Linker::new(engine);
    linker.func_wrap("env", "price", |item: i32| item * 10).unwrap();
    linker
}

pub fn component_linker<T: 'static>(engine: &Engine, interface: &str) -> component::Linker<T> {
    let mut linker = component::Linker::new(engine);
    let mut prices = linker.instance(interface).unwrap();
    prices.func_wrap("price", |_, (item,): (i32,)| Ok((item * 10,))).unwrap();
    prices.func_wrap("open", |_, ()| Ok(())).unwrap();
    linker
}

#[track_caller]
pub fn violation<R: std::fmt::Debug>(outcome: Result<R>) -> Violation {
    let error = outcome.unwrap_err();
    error.downcast_ref::<Violation>().unwrap_or_else(|| panic!("not a violation: {error:?}")).clone()
}

/// The text of an error that is no violation.
#[track_caller]
pub fn refusal<R>(outcome: Result<R>) -> String {
    let error = outcome.map(drop).unwrap_err();
    assert!(!error.is::<Violation>(), "{error:?}");
    format!("{error:#}")
}

/// Spawned, which only a future that is `Send` can be.
pub fn spawn(test: impl Future<Output = Result<()>> + Send + 'static) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(runtime.spawn(test)).unwrap().unwrap();
}
