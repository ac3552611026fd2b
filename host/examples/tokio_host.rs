//! A tokio host: each request is a task with an instance of its own, and all feed one verdict.

use std::time::Duration;

use proviso::component::CheckedComponent;
use proviso::{Spec, Violation};
use wasmtime::component::Linker;
use wasmtime::{Engine, Result, Store};

const GUEST: &str = r#"(component
  (import "stock" (func $stock (param "item" u32) (result u32)))
  (core func $stock (canon lower (func $stock)))
  (core module $m
    (import "" "stock" (func $stock (param i32) (result i32)))
    (func (export "order") (param $item i32) (param $count i32) (result i32)
      (i32.le_u (local.get $count) (call $stock (local.get $item)))))
  (core instance $i (instantiate $m (with "" (instance (export "stock" (func $stock))))))
  (func (export "order") (param "item" u32) (param "count" u32) (result bool) (canon lift (core func $i "order"))))"#;

const SPEC: &str = r#"
[functions.order]
args.count = "it > 0"
sometimes."sold out" = "!ret"

[imports.stock]
ret = "it <= 1000"
"#;

async fn order(shop: CheckedComponent, linker: Linker<()>, count: u32) -> Result<bool> {
    let mut store = Store::new(linker.engine(), ());
    let instance = shop.instantiate_async(&mut store, &linker).await?;
    let order = instance.get_typed_func::<(u32, u32), (bool,)>(&mut store, "order")?;
    Ok(order.call_async(&mut store, (1, count)).await?.0)
}

pub fn main() -> Result<()> {
    let engine = Engine::default();
    let shop = CheckedComponent::new(&engine, GUEST, &Spec::parse("shop", SPEC)?)?;
    let mut linker = Linker::new(&engine);
    linker.root().func_wrap_async("stock", |_, (_item,): (u32,)| {
        Box::new(async {
            tokio::time::sleep(Duration::from_millis(1)).await;
            Ok((5_u32,))
        })
    })?;

    let runtime = tokio::runtime::Builder::new_multi_thread().enable_time().build()?;
    for request in [2, 0, 9].map(|count| runtime.spawn(order(shop.clone(), linker.clone(), count))) {
        match runtime.block_on(request)? {
            Ok(is_in_stock) => println!("in stock: {is_in_stock}"),
            Err(error) => println!("refused: {}", error.downcast::<Violation>()?.reason()),
        }
    }

    let verdict = shop.verdict();
    print!("{verdict}");
    assert_eq!(verdict.failed().collect::<Vec<_>>(), ["shop/order: args.count"]);
    assert_eq!(verdict.unmet().count(), 0);
    Ok(())
}
