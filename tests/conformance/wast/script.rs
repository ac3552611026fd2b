//! Runs one script on one host, and holds it to the script's expectations.

use std::collections::{BTreeMap, HashMap};

use wasmtime::error::Context;
use wasmtime::{Engine, Linker, Result, Store, ThrownException, Trap, Val, bail, ensure};
use wast::parser::ParseBuffer;
use wast::token::Id;
use wast::{QuoteWat, Wast, WastDirective, WastExecute, WastInvoke};

use super::hosts::{Host, exports};
use super::values::{Observed, argument, observe};

/// What the scripts import from their host.
const SPECTEST: &str = r#"(module
    (func (export "print"))
    (func (export "print_i32") (param i32))
    (func (export "print_i64") (param i64))
    (func (export "print_f32") (param f32))
    (func (export "print_f64") (param f64))
    (func (export "print_i32_f32") (param i32 f32))
    (func (export "print_f64_f64") (param f64 f64))
    (global (export "global_i32") i32 (i32.const 666))
    (global (export "global_i64") i64 (i64.const 666))
    (global (export "global_f32") f32 (f32.const 666.6))
    (global (export "global_f64") f64 (f64.const 666.6))
    (table (export "table") 10 20 funcref)
    (table (export "table64") i64 10 20 funcref)
    (memory (export "memory") 1 2))"#;

#[derive(Default)]
pub struct Transcript {
    pub outcomes: Vec<Outcome>,
    /// By the name of the export.
    pub calls: BTreeMap<String, Calls>,
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub directive: &'static str,
    offset: usize,
    ending: Ending,
}

#[derive(Debug, PartialEq)]
enum Ending {
    Returned(Vec<Observed>),
    Trapped(Trap),
    Threw,
    Refused,
}

#[derive(Default)]
pub struct Calls {
    pub made: u64,
    pub returned: u64,
}

/// A module or an instance, with the names of its exports.
type Exporting<T> = (T, Vec<String>);

struct Runner<'a, H: Host> {
    host: &'a H,
    store: Store<()>,
    linker: Linker<()>,
    /// In these two, the latest is also under `None`.
    modules: HashMap<Option<&'a str>, Exporting<H::Module>>,
    instances: HashMap<Option<&'a str>, Exporting<H::Instance>>,
    called: Vec<H::Instance>,
    transcript: Transcript,
}

pub fn run<H: Host>(engine: &Engine, host: &H, text: &str) -> Result<Transcript> {
    let mut lexer = wast::lexer::Lexer::new(text);
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer)?;
    let (mut store, mut linker) = (Store::new(engine, ()), Linker::new(engine));
    let spectest = linker.instantiate(&mut store, &wasmtime::Module::new(engine, wat::parse_str(SPECTEST)?)?)?;
    linker.allow_shadowing(true).instance(&mut store, "spectest", spectest)?;
    let (modules, instances, called, transcript) = Default::default();
    let mut runner = Runner { host, store, linker, modules, instances, called, transcript };
    for directive in wast::parser::parse::<Wast>(&buffer)?.directives {
        let span = directive.span();
        let outcome = runner.directive(directive).with_context(|| format!("line {}", span.linecol_in(text).0 + 1))?;
        let outcome = outcome.map(|(directive, ending)| Outcome { directive, offset: span.offset(), ending });
        runner.transcript.outcomes.extend(outcome);
    }
    runner.called.iter().try_for_each(|instance| H::flush(&mut runner.store, instance))?;
    Ok(runner.transcript)
}

fn name(id: Option<Id<'_>>) -> Option<&str> {
    id.map(|id| id.name())
}

impl<'a, H: Host> Runner<'a, H> {
    fn directive(&mut self, directive: WastDirective<'a>) -> Result<Option<(&'static str, Ending)>> {
        use WastDirective as D;
        Ok(Some(match directive {
            D::Module(module) => {
                let id = name(module.name());
                self.define(module)?;
                return self.instantiate(None, id).map(|()| None);
            }
            D::ModuleDefinition(module) => return self.define(module).map(|()| None),
            D::ModuleInstance { instance, module, .. } => {
                return self.instantiate(name(module), name(instance)).map(|()| None);
            }
            D::Register { name: registered, module, .. } => return self.register(registered, module).map(|()| None),
            D::Invoke(call) => {
                let ending = self.ending(WastExecute::Invoke(call))?;
                ensure!(matches!(ending, Ending::Returned(_)), "expected a result, got {ending:?}");
                ("invoke", ending)
            }
            D::AssertReturn { exec, results, .. } => {
                let ending = self.ending(exec)?;
                let is_met = matches!(&ending, Ending::Returned(values)
                    if values.len() == results.len() && values.iter().zip(&results).all(|(value, it)| value.meets(it)));
                ensure!(is_met, "expected {results:?}, got {ending:?}");
                ("assert_return", ending)
            }
            D::AssertTrap { exec, message, .. } => ("assert_trap", self.trap(exec, message)?),
            D::AssertExhaustion { call, message, .. } => {
                ("assert_exhaustion", self.trap(WastExecute::Invoke(call), message)?)
            }
            D::AssertException { exec, .. } => {
                let ending = self.ending(exec)?;
                ensure!(ending == Ending::Threw, "expected an exception, got {ending:?}");
                ("assert_exception", ending)
            }
            D::AssertMalformed { module, message, .. } | D::AssertInvalid { module, message, .. } => {
                ensure!(self.compile(module).is_err(), "expected `{message}`, but the module was accepted");
                ("assert_malformed and assert_invalid", Ending::Refused)
            }
            D::AssertUnlinkable { module, message, .. } => {
                let (module, _) = self.compile(QuoteWat::Wat(module))?;
                let linked = H::instantiate(&mut self.store, &self.linker, &module);
                ensure!(linked.is_err_and(|error| !error.is::<Trap>()), "expected `{message}`");
                ("assert_unlinkable", Ending::Refused)
            }
            other => bail!("this runner does not know {other:?}"),
        }))
    }

    fn compile(&self, mut module: QuoteWat) -> Result<Exporting<H::Module>> {
        let wasm = module.encode()?;
        let compiled = self.host.compile(self.store.engine(), &wasm)?;
        Ok((compiled, exports(&wasm).map(|export| export.name.to_owned()).collect()))
    }

    fn define(&mut self, module: QuoteWat<'a>) -> Result<()> {
        let (id, compiled) = (name(module.name()), self.compile(module)?);
        self.modules.extend([(id, compiled.clone()), (None, compiled)]);
        Ok(())
    }

    fn instantiate(&mut self, module: Option<&'a str>, id: Option<&'a str>) -> Result<()> {
        let (module, exports) = &self.modules[&module];
        let instance = (H::instantiate(&mut self.store, &self.linker, module)?, exports.clone());
        self.instances.extend([(id, instance.clone()), (None, instance)]);
        Ok(())
    }

    fn register(&mut self, registered: &str, instance: Option<Id<'a>>) -> Result<()> {
        let (instance, exports) = &self.instances[&name(instance)];
        for export in exports {
            let item = H::export(&mut self.store, instance, export).context("an export is gone")?;
            self.linker.define(&self.store, registered, export, item)?;
        }
        Ok(())
    }

    fn trap(&mut self, action: WastExecute<'a>, message: &str) -> Result<Ending> {
        let ending = self.ending(action)?;
        // Wasmtime does not say which reference was null, or which element.
        let is_met = match ending {
            Ending::Trapped(Trap::NullReference) => message.starts_with("null "),
            Ending::Trapped(Trap::IndirectCallToNull) => message.starts_with("uninitialized"),
            Ending::Trapped(trap) => trap.to_string().contains(message),
            _ => false,
        };
        ensure!(is_met, "expected the trap `{message}`, got {ending:?}");
        Ok(ending)
    }

    fn ending(&mut self, action: WastExecute<'a>) -> Result<Ending> {
        match self.execute(action) {
            Ok(values) => {
                values.iter().map(|value| observe(&mut self.store, value)).collect::<Result<_>>().map(Ending::Returned)
            }
            Err(error) if error.is::<ThrownException>() => {
                self.store.take_pending_exception().map(|_| Ending::Threw).context("the exception is not in the store")
            }
            Err(error) => error.downcast().map(Ending::Trapped),
        }
    }

    fn execute(&mut self, action: WastExecute<'a>) -> Result<Vec<Val>> {
        match action {
            WastExecute::Invoke(call) => self.invoke(call),
            WastExecute::Wat(module) => {
                let (module, _) = self.compile(QuoteWat::Wat(module))?;
                H::instantiate(&mut self.store, &self.linker, &module).map(|_| Vec::new())
            }
            WastExecute::Get { module, global, .. } => {
                let export = H::export(&mut self.store, &self.instances[&name(module)].0, global);
                Ok(vec![export.and_then(|export| export.into_global()).context("no such global")?.get(&mut self.store)])
            }
        }
    }

    fn invoke(&mut self, call: WastInvoke<'a>) -> Result<Vec<Val>> {
        let arguments: Vec<_> = call.args.iter().map(|it| argument(&mut self.store, it)).collect::<Result<_>>()?;
        let instance = &self.instances[&name(call.module)].0;
        let results = H::call(&mut self.store, instance, call.name, &arguments);
        self.called.push(instance.clone());
        let calls = self.transcript.calls.entry(call.name.to_owned()).or_default();
        calls.made += 1;
        calls.returned += u64::from(results.is_ok());
        results
    }
}
