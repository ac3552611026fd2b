//! Makes a failing sequence as short, and its choices as near to zero, as it can while it fails the same way.

use super::Fuzzer;
use super::sequence::{Execution, FailureKey, RunSettings, Sequence};
use crate::expr::Value;
use crate::generate::draw::Fed;
use crate::generate::tape::Choice;
use crate::verdict::RunRecorder;
use std::sync::Arc;
use std::time::{Duration, Instant};

const TRIALS: usize = 20_000;
/// Every trial that still hangs costs a timeout, so it is a short one. The result is confirmed with the real one.
const HANG: Duration = Duration::from_millis(100);
/// Choices are moved in pairs only where there are this few.
const PAIRED_CHOICES: usize = 16;

/// The position of a move, and of a choice in it.
type At = (usize, usize);

struct Shrinker<'a> {
    fuzzer: &'a Arc<Fuzzer>,
    key: &'a FailureKey,
    timeout: Option<Duration>,
    best: Sequence,
    /// The earlier results that `best` uses, each with the position of the move that does.
    picks: Vec<(usize, Fed)>,
    trials: usize,
    improvements: usize,
    until: Instant,
}

fn complexity(sequence: &Sequence) -> impl Ord + use<> {
    let choices = sequence.planned.iter().flat_map(|planned| &planned.tape.choices);
    let sizes: Vec<_> = choices.map(|choice| (choice.value.unsigned_abs(), choice.value < 0)).collect();
    let texts = sequence.planned.iter().flat_map(|planned| &planned.tape.texts).flat_map(|(_, text)| text.iter());
    let texts: Vec<_> = texts.map(|byte| (*byte != 0, *byte != b'a')).collect();
    (sequence.planned.len(), sequence.guest_seed != 0, sizes.len() + texts.len(), sizes, texts)
}

fn picks(execution: &Execution) -> Vec<(usize, Fed)> {
    let moves = execution.trace.executed.iter().enumerate();
    moves.flat_map(|(step, made)| made.fed.iter().map(move |fed| (step, fed.clone()))).collect()
}

impl Fuzzer {
    pub(super) fn shrink(self: &Arc<Self>, failed: &Execution, time: Duration) -> Sequence {
        let Some(failure) = &failed.failure else { return failed.sequence() };
        let timeout = self.sandbox.limits.timeout.map(|it| if failure.is_timeout() { it.min(HANG) } else { it });
        let (key, best, picks, until) = (&failure.key, failed.sequence(), picks(failed), Instant::now() + time);
        let mut shrinker = Shrinker { fuzzer: self, key, timeout, best, picks, trials: 0, improvements: 0, until };
        if self.varies_seed {
            shrinker.attempt(|sequence| sequence.guest_seed = 0);
        }
        loop {
            let before = shrinker.improvements;
            shrinker.remove_moves();
            shrinker.simplify_texts();
            shrinker.lower_each();
            shrinker.remove_items();
            if shrinker.improvements == before {
                shrinker.remove_bystanders();
                shrinker.spell_out_results();
                shrinker.lower_together();
            }
            if shrinker.improvements == before {
                return shrinker.best;
            }
        }
    }
}

impl Shrinker<'_> {
    fn is_spent(&self) -> bool {
        self.trials >= TRIALS || Instant::now() > self.until || self.fuzzer.is_interrupted()
    }

    fn attempt(&mut self, change: impl FnOnce(&mut Sequence)) -> bool {
        if self.is_spent() {
            return false;
        }
        self.trials += 1;
        let mut sequence = self.best.clone();
        change(&mut sequence);
        let execution = self
            .fuzzer
            .run(sequence, &RunSettings { timeout: self.timeout, ..self.fuzzer.setting(RunRecorder::trial()) });
        let fails_alike = execution.failure.as_ref().is_some_and(|failure| failure.key == *self.key);
        let Some(better) =
            fails_alike.then(|| execution.sequence()).filter(|it| complexity(it) < complexity(&self.best))
        else {
            return false;
        };
        (self.best, self.picks) = (better, picks(&execution));
        self.improvements += 1;
        true
    }

    fn remove_moves(&mut self) {
        let count = |shrinker: &Self| shrinker.best.planned.len();
        // Often the last call fails by itself.
        let earlier = count(self).saturating_sub(1);
        if earlier > 0 {
            self.attempt(|sequence| _ = sequence.planned.drain(..earlier));
        }
        let mut run = count(self).saturating_sub(1);
        while run > 0 {
            let mut start = 0;
            while start + run <= count(self) {
                if !self.attempt(|sequence| _ = sequence.planned.drain(start..start + run)) {
                    start += if run > 4 { run } else { 1 };
                }
            }
            run = if run > 4 { run / 2 } else { run - 1 };
        }
    }

    /// A move that makes or drops a handle renumbers the others, so it can go only if the later picks move too.
    fn remove_bystanders(&mut self) {
        for step in (0..self.best.planned.len()).rev() {
            let later: Vec<_> =
                self.picks.iter().map(|(own, fed)| (*own, fed.choice)).filter(|(own, _)| *own > step).collect();
            let mut remove = |shift| {
                self.attempt(|sequence| {
                    for &(own, position) in &later {
                        sequence.planned[own]
                            .tape
                            .choices
                            .get_mut(position)
                            .into_iter()
                            .for_each(|it| it.value += shift);
                    }
                    sequence.planned.remove(step);
                })
            };
            if !later.is_empty() && (remove(-1) || remove(1)) {
                return;
            }
        }
    }

    /// A small number reads better as itself than as the result of a call that does nothing else.
    fn spell_out_results(&mut self) {
        for (step, Fed { produced, choice, .. }) in self.picks.clone() {
            let (Some(maker), Value::Int(value @ -256..=256)) = (produced.step, produced.value) else { continue };
            let is_better = self.attempt(|sequence| {
                // The choice before a pick says whether there is one, and a value of its own would come after it.
                let tape = &mut sequence.planned[step].tape;
                tape.choices[choice - 1].value = 0;
                tape.choices.insert(choice + 1, Choice { value, ..tape.choices[choice] });
                sequence.planned.remove(maker);
            });
            if is_better {
                return;
            }
        }
    }

    fn remove_items(&mut self) {
        for step in 0..self.best.planned.len() {
            let mut item = 0;
            while self.best.planned.get(step).is_some_and(|planned| item < planned.tape.items.len()) {
                if !self.attempt(|sequence| sequence.planned[step].tape.remove_item(item)) {
                    item += 1;
                }
            }
        }
    }

    /// A text that several calls pass is often a key, and so is first changed in all of them at once.
    fn simplify_texts(&mut self) {
        let steps = self.best.planned.iter().enumerate();
        let texts: Vec<_> =
            steps.flat_map(|(step, it)| it.tape.texts.iter().map(move |(part, _)| (step, *part))).collect();
        for &(step, part) in &texts {
            if texts.iter().filter(|(other, at)| self.text(*other, *at) == self.text(step, part)).count() > 1 {
                self.simplify_text(step, part, true);
            }
            self.simplify_text(step, part, false);
        }
    }

    /// Removes runs of bytes from a text that is held as it is, and then blanks them.
    fn simplify_text(&mut self, step: usize, part: usize, with_its_equals: bool) {
        let Some(planned) = self.best.planned.get(step) else { return };
        let blank = if self.fuzzer.targets[planned.target].takes_string(part) { b'a' } else { 0 };
        for replacement in [None, Some(blank)] {
            let mut run = self.text(step, part).len().next_power_of_two();
            while run > 0 {
                let mut start = 0;
                while start < self.text(step, part).len() && !self.is_spent() {
                    let old = self.text(step, part).to_vec();
                    let (mut new, range) = (old.clone(), start..old.len().min(start + run));
                    new.splice(range.clone(), replacement.into_iter().cycle().take(range.len()));
                    let change = |sequence: &mut Sequence| {
                        for (position, planned) in sequence.planned.iter_mut().enumerate() {
                            for (own, text) in &mut planned.tape.texts {
                                if (position, *own) == (step, part) || (with_its_equals && **text == *old) {
                                    *text = new[..].into();
                                }
                            }
                        }
                    };
                    let is_better = new != old && self.attempt(change);
                    start += match run {
                        _ if is_better && replacement.is_none() => 0,
                        ..=4 => 1,
                        _ => run,
                    };
                }
                run = if run > 4 { run / 2 } else { run - 1 };
            }
        }
    }

    fn text(&self, step: usize, part: usize) -> &[u8] {
        let mut texts = self.best.planned.get(step).into_iter().flat_map(|planned| &planned.tape.texts);
        texts.find(|(own, _)| *own == part).map_or(&[], |(_, text)| text)
    }

    fn choice(&self, (step, position): At) -> Option<Choice> {
        self.best.planned.get(step)?.tape.choices.get(position).copied()
    }

    /// The choices that could be other than they are.
    fn open_choices(&self) -> Vec<At> {
        let steps = self.best.planned.iter().enumerate();
        let all =
            steps.flat_map(|(step, planned)| (0..planned.tape.choices.len()).map(move |position| (step, position)));
        all.filter(|at| self.choice(*at).is_some_and(|choice| choice.low < choice.high)).collect()
    }

    fn lower_each(&mut self) {
        for step in 0..self.best.planned.len() {
            // Long content seldom matters, and one trial can show that.
            if self.best.planned.get(step).is_some_and(|planned| planned.tape.items.len() > 4) {
                self.attempt(|sequence| {
                    let tape = &mut sequence.planned[step].tape;
                    tape.items.iter().flat_map(|(_, own)| own.clone()).for_each(|at| tape.choices[at].value = 0);
                });
            }
        }
        for at in self.open_choices() {
            self.lower(at, &[]);
            if let Some(Choice { value: value @ ..0, high, .. }) = self.choice(at)
                && -value <= high
            {
                self.attempt(|sequence| sequence.planned[at.0].tape.choices[at.1].value = -value);
            }
        }
    }

    /// For values that must stay equal, or keep their difference or their sum.
    fn lower_together(&mut self) {
        let open = self.open_choices();
        for (rank, &at) in open.iter().enumerate() {
            if self.is_spent() {
                return;
            }
            let Some(own) = self.choice(at).filter(|own| own.value != own.simplest()) else { continue };
            let later = &open[rank + 1..];
            let equal = later.iter().filter(|other| self.choice(**other).is_some_and(|it| it.value == own.value));
            let equal: Vec<_> = equal.map(|other| (*other, 1)).collect();
            if !equal.is_empty() {
                self.lower(at, &equal);
            }
            for &other in later.iter().filter(|_| open.len() <= PAIRED_CHOICES) {
                self.lower(at, &[(other, 1)]);
                self.lower(at, &[(other, -1)]);
            }
        }
    }

    /// Moves a choice towards its simplest, and each of `others` by the same amount times its factor.
    fn lower(&mut self, at: At, others: &[(At, i128)]) {
        let Some(Choice { value, low, high, .. }) = self.choice(at) else { return };
        let simplest = 0.clamp(low, high);
        let direction = (value - simplest).signum();
        let mut fails_at = |distance: i128| {
            let Some(now) = self.choice(at) else { return false };
            let change = simplest + direction * distance - now.value;
            self.attempt(|sequence| {
                for ((step, position), factor) in others.iter().chain([&(at, 1)]) {
                    let choice =
                        sequence.planned.get_mut(*step).and_then(|planned| planned.tape.choices.get_mut(*position));
                    choice.into_iter().for_each(|choice| choice.value += change * factor);
                }
            })
        };
        let mut failing = (value - simplest).abs();
        if let Some(near) = (0..failing.min(3)).find(|&distance| fails_at(distance)) {
            failing = near;
        }
        // Its high bits may not matter, where the low ones do.
        for bits in [8, 16, 32] {
            let low_bits = failing & ((1 << bits) - 1);
            if low_bits < failing && fails_at(low_bits) {
                failing = low_bits;
            }
        }
        let mut passing = 2;
        while passing + 1 < failing {
            let middle = passing.midpoint(failing);
            if fails_at(middle) { failing = middle } else { passing = middle }
        }
    }
}
