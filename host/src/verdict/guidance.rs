//! Decides which of a guest's guidance is news.

use crate::catalog::{Assertion, Guidance};
use serde_json::Value;
use std::cmp::Ordering;
use std::collections::HashMap;

/// The last guidance that was let through, by message.
#[derive(Default)]
pub(super) struct GuidanceFilter(HashMap<String, Value>);

impl GuidanceFilter {
    pub(super) fn admit(&mut self, site: &Assertion, data: &Value) -> bool {
        let last = self.0.get(&site.message);
        let is_news = match site.guidance {
            None => false,
            Some(Guidance::Boolean { .. }) => last != Some(data),
            Some(Guidance::Numeric { maximize }) => {
                let better = if maximize { Ordering::Greater } else { Ordering::Less };
                let best = last.and_then(Gap::of);
                Gap::of(data).is_some_and(|gap| best.is_none_or(|best| gap.compare(&best) == Some(better)))
            }
        };
        if is_news {
            self.0.insert(site.message.clone(), data.clone());
        }
        is_news
    }
}

/// `left - right`, exactly where both are integers.
struct Gap {
    exact: Option<i128>,
    rounded: f64,
}

impl Gap {
    /// `None` if an operand is not a finite number.
    fn of(data: &Value) -> Option<Gap> {
        let (left, right) = (data.get("left")?.as_number()?, data.get("right")?.as_number()?);
        let exact = left.as_i128().zip(right.as_i128()).map(|(left, right)| left - right);
        Some(Gap { exact, rounded: left.as_f64()? - right.as_f64()? })
    }

    fn compare(&self, other: &Gap) -> Option<Ordering> {
        match self.exact.zip(other.exact) {
            Some((own, other)) => Some(own.cmp(&other)),
            None => self.rounded.partial_cmp(&other.rounded),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::AssertionKind;
    use serde_json::json;

    fn admitted<const N: usize>(guidance: Guidance, calls: [Value; N]) -> [bool; N] {
        let plain = Assertion::new("m", AssertionKind::Always, Default::default());
        let site = Assertion { guidance: Some(guidance), ..plain };
        let mut filter = GuidanceFilter::default();
        calls.map(|data| filter.admit(&site, &data))
    }

    #[test]
    fn numbers_pass_when_they_beat_the_best() {
        let calls = [json!("NaN"), json!(5), json!(5), json!(4.5), json!(u64::MAX - 1), json!(u64::MAX)]
            .map(|left| json!({"left": left, "right": 2}));
        assert_eq!(
            admitted(Guidance::Numeric { maximize: true }, calls.clone()),
            [false, true, false, false, true, true]
        );
        assert_eq!(admitted(Guidance::Numeric { maximize: false }, calls), [false, true, false, true, false, false]);
    }

    #[test]
    fn conditions_pass_when_they_change() {
        let calls = [true, true, false, true].map(|a| json!({"a": a}));
        assert_eq!(admitted(Guidance::Boolean { maximize: true }, calls), [true, false, true, true]);
    }
}
