//! A component's `async` functions, streams and futures.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use proviso::component::{CheckedComponent, CheckedInstance};
use wasmtime::component::{FutureAny, FutureConsumer, FutureReader, Linker, Source, StreamAny, StreamReader, Val};
use wasmtime::{Engine, Result, Store, StoreContextMut};

use crate::library::support::*;

/// What `scale` gets wrong.
const UNLUCKY: u32 = 13;

/// The store's data is the arguments of `scale`, which each call of `double` ends with.
async fn waiter(rules: &str) -> Result<(CheckedComponent, Store<Vec<u32>>, CheckedInstance)> {
    let engine = Engine::default();
    let mut linker = Linker::<Vec<u32>>::new(&engine);
    linker.root().func_wrap_concurrent("pause", |_, (turns,): (u32,)| {
        Box::pin(async move {
            for _ in 0..turns {
                tokio::task::yield_now().await;
            }
            Ok(())
        })
    })?;
    linker.root().func_wrap("scale", |mut store, (n,): (u32,)| {
        store.data_mut().push(n);
        Ok((if n == UNLUCKY { 1 } else { 2 * n },))
    })?;
    let component = CheckedComponent::new(&engine, include_str!("guests/waiter.wat"), &spec(rules))?;
    let mut store = Store::new(&engine, Vec::new());
    let instance = component.instantiate_async(&mut store, &linker).await?;
    Ok((component, store, instance))
}

async fn join_all<F: Future>(calls: impl IntoIterator<Item = F>) -> Vec<F::Output> {
    let mut calls: Vec<_> = calls.into_iter().map(|call| (Box::pin(call), None)).collect();
    poll_fn(|context| {
        for (call, output) in calls.iter_mut().filter(|(_, output)| output.is_none()) {
            if let Poll::Ready(ready) = call.as_mut().poll(context) {
                *output = Some(ready);
            }
        }
        if calls.iter().all(|(_, output)| output.is_some()) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    calls.into_iter().filter_map(|(_, output)| output).collect()
}

async fn doubles(
    store: &mut Store<Vec<u32>>,
    instance: &CheckedInstance,
    arguments: Vec<u32>,
) -> Result<Vec<Result<(u32,)>>> {
    let double = instance.get_typed_func::<(u32,), (u32,)>(&mut *store, "double")?;
    store
        .run_concurrent(async move |accessor| {
            let mut calls = Vec::new();
            for n in arguments {
                calls.push(double.call_concurrent(accessor, (n,)));
            }
            join_all(calls).await
        })
        .await
}

#[test]
fn interleaved_calls_each_keep_their_own_old() {
    let rules = r#"
        state.latest = "int"
        [functions.double]
        args.n = "it < 100"
        before = "latest = n"
        fn.doubles = "ret == 2 * n"
        fn.old = "old(latest) == {90: 0, 50: 90, 13: 50, 1: 13}[n] && latest == 1"
    "#;
    // A contract on `scale` has each call make another inside it.
    for rules in [rules.to_owned(), format!("{rules}\n[imports.scale]\nret = 'it > 0'")] {
        spawn(async move {
            let (component, mut store, instance) = waiter(&rules).await?;
            let mut outcomes = doubles(&mut store, &instance, vec![90, 50, 100, UNLUCKY, 1]).await?.into_iter();
            let mut next = || outcomes.next().unwrap();
            assert_eq!([next()?, next()?], [(180,), (100,)]);
            assert_eq!(violation(next()).property(), "till/double: args.n");
            assert_eq!(violation(next()).property(), "till/double: fn.doubles");
            assert_eq!(next()?, (2,));
            assert_eq!(store.data(), &[1, UNLUCKY, 50, 90], "they end in another order than they began");
            assert_eq!(component.verdict().failed().count(), 2);
            Ok(())
        });
    }
}

#[test]
fn calls_that_wake_together_each_pass_an_imports_contract() {
    spawn(async {
        let (component, mut store, instance) = waiter("imports.scale.fn = 'ret == 2 * n'").await?;
        let arguments: Vec<_> = (0..60).map(|n| n % 3).collect();
        let outcomes = doubles(&mut store, &instance, arguments.clone()).await?;
        assert_eq!(
            outcomes.into_iter().collect::<Result<Vec<_>>>()?,
            arguments.iter().map(|n| (2 * n,)).collect::<Vec<_>>()
        );
        assert!(component.verdict().passed());
        Ok(())
    });
}

#[test]
fn a_stub_answers_an_async_import() {
    spawn(async {
        let (_, mut store, instance) = waiter("imports.pause = { stub = '', args.turns = 'it < 10' }").await?;
        let (double, mut result) = (instance.get_func(&mut store, "double").unwrap(), [Val::Bool(false)]);
        double.call_async(&mut store, &[Val::U32(4)], &mut result).await?;
        assert_eq!(result, [Val::U32(8)]);
        let outcome = double.call_async(&mut store, &[Val::U32(10)], &mut result).await;
        assert_eq!(violation(outcome).property(), "till/import pause: args.turns");
        Ok(())
    });
}

#[test]
fn what_cannot_be_checked_while_calls_interleave_is_refused() {
    spawn(async {
        assert!(refusal(waiter("[imports.pause]").await).contains("it is async"));
        for (rules, why) in [
            ("functions.double = { pure = true, fn = 'ret == guest.double(n)' }", "during a concurrent call"),
            ("imports.scale.requires = 'has(outer.double)'", "`outer` could not tell"),
        ] {
            let (_, mut store, instance) = waiter(rules).await?;
            assert!(refusal(doubles(&mut store, &instance, vec![1]).await?.remove(0)).contains(why));
        }
        Ok(())
    });
}

struct Keep(Arc<Mutex<Option<u32>>>);

impl<T> FutureConsumer<T> for Keep {
    type Item = u32;

    fn poll_consume(
        self: Pin<&mut Self>,
        _: &mut Context,
        store: StoreContextMut<T>,
        mut source: Source<u32>,
        _: bool,
    ) -> Poll<Result<()>> {
        Poll::Ready(source.read(store, &mut *self.0.lock().unwrap()))
    }
}

#[test]
fn a_future_and_a_stream_pass_through() {
    spawn(async {
        let (_, mut store, instance) = waiter("functions.'pass-*'.args.n = 'it > 0'").await?;
        let pass = instance.get_typed_func::<(FutureAny, u32), (FutureAny,)>(&mut store, "pass-future")?;
        let future =
            FutureReader::new(&mut store, async { wasmtime::error::Ok(42_u32) })?.try_into_future_any(&mut store)?;
        violation(pass.call_async(&mut store, (future.clone(), 0)).await);
        let (future,) = pass.call_async(&mut store, (future, 1)).await?;
        let kept = Arc::new(Mutex::new(None));
        future.try_into_future_reader::<u32>()?.pipe(&mut store, Keep(kept.clone()))?;
        store
            .run_concurrent(async |_| {
                for _ in 0..20 {
                    tokio::task::yield_now().await;
                }
            })
            .await?;
        assert_eq!(*kept.lock().unwrap(), Some(42));

        let pass = instance.get_typed_func::<(StreamAny, u32), (StreamAny,)>(&mut store, "pass-stream")?;
        let stream = StreamReader::new(&mut store, vec![1_u8, 2])?.try_into_stream_any(&mut store)?;
        let (mut stream,) = pass.call_async(&mut store, (stream, 1)).await?;
        stream.close(&mut store)
    });
}
