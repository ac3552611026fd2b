use super::*;
use crate::catalog::AssertionKind::{self, *};
use crate::catalog::{Assertion, ClauseText, Event, Guidance, ScenarioFailure, SourceLocation};
use crate::verdict::{LogReader, Outcome};
use serde_json::{Value, json};

#[derive(Clone, Default)]
struct Log {
    lines: Arc<Mutex<Vec<String>>>,
    /// The index of a write that fails.
    fails_at: Option<usize>,
}

impl Sink for Log {
    fn write(&mut self, event: &Event) -> io::Result<()> {
        let mut lines = self.lines.lock().unwrap();
        if self.fails_at.take_if(|index| *index == lines.len()).is_some() {
            return Err(io::Error::other("disk full"));
        }
        lines.push(event.line().to_owned());
        Ok(())
    }
}

impl Log {
    fn started(&self) -> RunRecorder {
        let waivers = [("known".to_owned(), "a known bug".to_owned())].into();
        Recorder::with_sink(self.clone()).begin(Run { waivers, ..Run::default() })
    }

    /// The events, without the run id that differs every time.
    fn events(&self) -> Vec<Value> {
        let parse = |line: &String| {
            let mut event: Value = serde_json::from_str(line).unwrap();
            event
                .as_object_mut()
                .unwrap()
                .values_mut()
                .for_each(|body| drop(body.as_object_mut().unwrap().remove("run")));
            event
        };
        self.lines.lock().unwrap().iter().map(parse).collect()
    }

    fn read_back(&self) -> Result<Verdict, CatalogError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, self.lines.lock().unwrap().concat()).unwrap();
        let mut reader = LogReader::default();
        reader.read(file.path())?;
        Ok(reader.into_verdict())
    }
}

fn site(message: &str, kind: AssertionKind, line: u32) -> Assertion {
    Assertion::new(message, kind, SourceLocation { file: "a.rs".to_owned(), begin_line: line, ..Default::default() })
}

fn clause(message: &str, line: u32) -> Assertion {
    Assertion {
        clause: Some(ClauseText { text: "x > 0".to_owned(), is_vacuous: false }),
        ..site(message, Always, line)
    }
}

#[test]
fn only_first_hits_are_written_and_all_are_counted() {
    let log = Log::default();
    let recorder = log.started();
    let clause = recorder.declare(&clause("f: fn", 1)).unwrap();
    clause.hit(true, || None);
    clause.hit(false, || Some(json!(7)));
    clause.hit(false, || panic!("a repeated hit needs no details"));
    (0..10).for_each(|_| clause.hit(true, || None));
    recorder.expects_held(1);
    recorder.whole.finish().unwrap();

    let events = log.events();
    assert_eq!(events.len(), 6);
    assert_eq!(events[0]["antithesis_sdk"]["protocol_version"], "1.1.0");
    assert_eq!(events[1]["proviso_start"]["waivers"], json!({"known": "a known bug"}));
    assert_eq!(events[4]["antithesis_assert"]["details"], json!({"value": 7}));
    assert_eq!(events[5], json!({"proviso_end": {"counts": {"f: fn": [11, 2]}, "expects": 1}}));
    assert_eq!(log.read_back().unwrap(), recorder.whole.verdict());
}

#[test]
fn a_waived_failure_is_not_a_failure() {
    let recorder = Log::default().started();
    recorder.guest_hit(&site("known", Always, 1), false, "").unwrap();
    assert!(!recorder.whole.verdict().any_failed());
    recorder.guest_hit(&site("dead code", Unreachable, 2), true, "").unwrap();
    assert!(recorder.whole.verdict().any_failed());
}

#[test]
fn two_kinds_spoil_the_verdict_and_the_log() {
    let log = Log::default();
    let recorder = log.started();
    recorder.declare(&site("m", Always, 1)).unwrap();
    let error = recorder.fork().guest_hit(&site("m", Sometimes, 2), true, "").unwrap_err();
    assert!(error.to_string().contains("Always at a.rs:1 and Sometimes at a.rs:2"), "{error}");
    assert_eq!(recorder.whole.verdict().errors, [error]);
    assert!(log.read_back().unwrap_err().to_string().contains("two kinds"));
}

#[test]
fn two_kinds_in_two_forks_spoil_the_verdict() {
    let recorder = RunRecorder::trial();
    let (first, second) = (recorder.fork(), recorder.fork());
    second.guest_hit(&site("m", Always, 2), false, "").unwrap();
    first.guest_hit(&site("m", Sometimes, 1), true, "").unwrap();
    assert_eq!(recorder.whole.verdict().errors.len(), 1);
}

#[test]
fn a_log_with_a_hole_gets_no_end() {
    for index in 0..5 {
        let log = Log { fails_at: Some(index), ..Default::default() };
        let recorder = log.started();
        recorder.guest_hit(&site("m", Always, 1), false, "").unwrap();
        assert_eq!(recorder.whole.finish().unwrap_err().to_string(), "disk full");
        assert_eq!(log.events().len(), index);
        assert_eq!(log.read_back().unwrap().dead_runs.len(), 1);
    }
}

#[test]
fn a_guest_cannot_forge_our_events() {
    let log = Log::default();
    let recorder = log.started();
    assert!(recorder.event("proviso_end", "{}").is_err());
    assert!(recorder.event("antithesis_assert", "{}").is_err());
    recorder.event("message", "text").unwrap();
    recorder.event("ev", "").unwrap();
    recorder.setup_complete("").unwrap();
    recorder.whole.finish().unwrap();
    let expected =
        [json!({"message": {"value": "text"}}), json!({"ev": {}}), json!({"antithesis_setup": {"status": "complete"}})];
    assert_eq!(log.events()[2..5], expected);
    assert!(log.read_back().unwrap().checked_nothing());
}

#[test]
fn the_first_open_fork_writes_through_and_a_closed_one_is_deaf() {
    let log = Log::default();
    let recorder = log.started();
    let (first, second) = (recorder.fork(), recorder.fork());
    let late = first.declare(&clause("m", 1)).unwrap();
    second.event("second", "").unwrap();
    assert_eq!(log.events().len(), 3);
    first.close();
    assert_eq!(log.events()[3], json!({"second": {}}));
    late.hit(false, || None);
    first.result("late", Some(ScenarioFailure::default()));
    first.close();
    assert_eq!(log.events().len(), 4);
    assert!(recorder.whole.verdict().checked_nothing());
}

#[test]
fn a_hit_whose_details_never_come_still_fails() {
    let log = Log::default();
    let recorder = log.started();
    let fork = recorder.fork();
    fork.declare(&site("m", Always, 1)).unwrap().hit(false, || {
        fork.close();
        None
    });
    recorder.whole.finish().unwrap();
    assert_eq!(log.read_back().unwrap().properties[0].outcome, Outcome::Failed);
}

fn act(recorder: &RunRecorder, choice: u64) {
    let number = (choice >> 8) as u32 % 5;
    let condition = choice & 0x80 == 0;
    let assertion = site(&format!("assertion {number}"), AssertionKind::ALL[number as usize], number);
    let guided = Assertion { guidance: Some(Guidance::Numeric { maximize: true }), ..site("guided", Always, 9) };
    match choice % 6 {
        0 => recorder.guest_hit(&assertion, condition, &choice.to_string()).unwrap(),
        1 => recorder.guide(&guided, &json!({"left": choice % 1000, "right": 0}).to_string()).unwrap(),
        2 => recorder.event("step", &choice.to_string()).unwrap(),
        3 => recorder.expects_held(1),
        4 => {
            let failure = ScenarioFailure { reason: choice.to_string(), ..ScenarioFailure::default() };
            recorder.result(&number.to_string(), condition.then_some(failure));
        }
        _ => {
            let clause = recorder.declare(&clause(&format!("clause {number}"), number)).unwrap();
            clause.hit(condition, || Some(json!({"choice": choice})));
        }
    }
}

#[test]
fn any_interleaving_of_forks_equals_one_recorder_in_series() {
    for seed in 0..200u64 {
        let mut state = seed;
        let mut random = move || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            state >> 33
        };
        let scripts: Vec<Vec<u64>> = (0..4).map(|_| (0..random() % 20).map(|_| random()).collect()).collect();

        let series_log = Log::default();
        let series = series_log.started();
        scripts.iter().flatten().for_each(|&choice| act(&series, choice));
        series.whole.finish().unwrap();

        let parallel_log = Log::default();
        let parallel = parallel_log.started();
        let mut running: Vec<_> = scripts.iter().map(|script| (parallel.fork(), script.iter())).collect();
        while !running.is_empty() {
            let index = random() as usize % running.len();
            match running[index].1.next() {
                Some(&choice) => act(&running[index].0, choice),
                // Some are left for `finish` to close.
                None if random() % 4 == 0 => drop(running.remove(index)),
                None => running.remove(index).0.close(),
            }
        }
        assert_eq!(parallel.whole.verdict(), series.whole.verdict(), "seed {seed}");
        parallel.whole.finish().unwrap();
        assert_eq!(parallel.whole.verdict(), series.whole.verdict(), "seed {seed}");
        assert_eq!(parallel_log.events(), series_log.events(), "seed {seed}");
    }
}
