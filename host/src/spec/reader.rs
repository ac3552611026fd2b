//! Takes typed values out of TOML, reporting each one that has the wrong shape and going on.

use super::Clause;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Source, Span, Text};
use std::collections::HashSet;
use std::sync::Arc;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub(super) type Toml<'a> = Spanned<DeValue<'a>>;

pub(super) struct Reader {
    pub source: Arc<Source>,
    pub errors: Diagnostics,
}

impl Reader {
    pub(super) fn place<T>(&self, spanned: &Spanned<T>) -> Place {
        Place::new(&self.source, spanned.span())
    }

    pub(super) fn wrong_shape<T>(&mut self, value: &Toml, key: &str, wanted: &str) -> Option<T> {
        let found = value.get_ref().type_str();
        let article = if found.starts_with(['a', 'i']) { "an" } else { "a" };
        self.errors
            .push(Diagnostic::at(self.place(value), format!("`{key}` must be {wanted}, but it is {article} {found}")));
        None
    }

    pub(super) fn text(&mut self, value: &Toml, key: &str) -> Option<Arc<Text>> {
        match value.get_ref() {
            DeValue::String(text) => Some(Text::new(text.to_string(), self.place(value))),
            _ => self.wrong_shape(value, key, "a string"),
        }
    }

    pub(super) fn flag(&mut self, value: &Toml, key: &str) -> bool {
        value.get_ref().as_bool().or_else(|| self.wrong_shape(value, key, "true or false")).unwrap_or(false)
    }

    pub(super) fn count(&mut self, value: &Toml, key: &str) -> Option<u64> {
        let Some(integer) = value.get_ref().as_integer() else { return self.wrong_shape(value, key, "an integer") };
        let count = u64::from_str_radix(integer.as_str(), integer.radix());
        self.errors.keep(
            count.map_err(|_| Diagnostic::at(self.place(value), format!("`{key}` must be from 0 to {}", u64::MAX))),
        )
    }

    pub(super) fn parsed<T>(
        &mut self,
        value: &Toml,
        key: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Option<T> {
        let text = self.text(value, key)?;
        self.errors.keep(parse(&text.value).map_err(|why| Diagnostic::at(&text.place, why)))
    }

    /// The choice at the position of the value among `words`.
    pub(super) fn choice<T: Copy>(&mut self, value: &Toml, key: &str, words: &[&str], choices: &[T]) -> Option<T> {
        let text = self.text(value, key)?;
        let chosen = words.iter().position(|word| *word == text.value).map(|position| choices[position]);
        let message = format!("`{key}` must be \"{}\"", words.join("\" or \""));
        self.errors.keep(chosen.ok_or_else(|| Diagnostic::at(&text.place, message).suggest(&text.value, words)))
    }

    pub(super) fn list<'v, 'i>(&mut self, value: &'v Toml<'i>, key: &str, wanted: &str) -> &'v [Toml<'i>] {
        value
            .get_ref()
            .as_array()
            .map(|items| &items[..])
            .or_else(|| self.wrong_shape(value, key, wanted))
            .unwrap_or_default()
    }

    pub(super) fn texts(&mut self, value: &Toml, key: &str) -> Vec<Arc<Text>> {
        self.list(value, key, "a list of strings").iter().filter_map(|item| self.text(item, key)).collect()
    }

    pub(super) fn entries_of<'v, 'i>(&self, table: &'v DeTable<'i>) -> Vec<(Arc<Text>, &'v Toml<'i>)> {
        let entry = |(key, value): (&Spanned<toml::de::DeString>, _)| {
            (Text::new(key.get_ref().to_string(), self.place(key)), value)
        };
        let mut entries: Vec<_> = table.iter().map(entry).collect();
        entries.sort_by_key(|(key, _)| key.place.range.start);
        entries
    }

    /// In the order in which they are written.
    pub(super) fn entries<'v, 'i>(&mut self, value: &'v Toml<'i>, key: &str) -> Vec<(Arc<Text>, &'v Toml<'i>)> {
        let table = value.get_ref().as_table().or_else(|| self.wrong_shape(value, key, "a table"));
        table.map(|table| self.entries_of(table)).unwrap_or_default()
    }

    /// A table of strings.
    pub(super) fn pairs(&mut self, value: &Toml, key: &str) -> Vec<(Arc<Text>, Arc<Text>)> {
        let entries = self.entries(value, key).into_iter();
        entries
            .filter_map(|(name, value)| self.text(value, &format!("{key}.{}", name.value)).map(|text| (name, text)))
            .collect()
    }

    /// A table of strings in which any key would do, so that a top-level one would be taken for the author's own.
    pub(super) fn own_pairs(&mut self, value: &Toml, key: &str) -> Vec<(Arc<Text>, Arc<Text>)> {
        let pairs = self.pairs(value, key);
        let slips: Vec<_> = pairs.iter().filter_map(|(name, _)| self.slip(name, key)).collect();
        self.errors.extend(slips);
        pairs
    }

    /// TOML puts every line below a header in that table. This is the error for one that was meant for the top level.
    pub(super) fn slip(&self, key: &Text, table: &str) -> Option<Diagnostic> {
        let name = key.value.as_str();
        (super::keys::SLIPPERY.contains(&name) && self.is_bare_and_first(key)).then(|| {
            Diagnostic::at(&key.place, format!("`{name}` is a top-level key, but here it is part of `{table}`"))
                .help(format!("move it above the first table, or write `\"{name}\"` in quotes to keep it here"))
        })
    }

    /// Whether a key has no quotes and starts its line, as one that has slipped does.
    pub(super) fn is_bare_and_first(&self, key: &Text) -> bool {
        let before = &self.source.text[..key.place.range.start];
        key.place.range.len() == key.value.len() && before.trim_end_matches([' ', '\t']).ends_with('\n')
    }

    pub(super) fn clauses(&mut self, value: &Toml, key: &str) -> Vec<Clause> {
        let named = |name: &str, text| Clause { key: format!("{key}.{name}"), text };
        match value.get_ref() {
            DeValue::String(_) => {
                self.text(value, key).map(|text| Clause { key: key.to_owned(), text }).into_iter().collect()
            }
            DeValue::Array(items) => {
                let texts = items.iter().filter_map(|item| self.text(item, key));
                let clauses: Vec<_> = texts.map(|text| named(&Span::whole(&text).one_line(), text)).collect();
                self.refuse_shared_ids(&clauses);
                clauses
            }
            DeValue::Table(_) => {
                self.own_pairs(value, key).into_iter().map(|(name, text)| named(&name.value, text)).collect()
            }
            _ => self
                .wrong_shape(value, key, "an expression in a string, or a list or table of them")
                .unwrap_or_default(),
        }
    }

    /// Clauses that shared an id would share their hits and their waiver.
    fn refuse_shared_ids(&mut self, clauses: &[Clause]) {
        let mut seen = HashSet::new();
        for clause in clauses.iter().filter(|clause| !seen.insert(&clause.key)) {
            let error = Diagnostic::at(&clause.text.place, format!("two clauses have the id `{}`", clause.key));
            self.errors.push(error.help("remove one, or write a table that gives each a name"));
        }
    }

    pub(super) fn unknown_key<'k>(
        &mut self,
        key: &Text,
        within: &str,
        valid: impl IntoIterator<Item = &'k super::keys::Key>,
    ) {
        let error = Diagnostic::at(&key.place, format!("unknown key `{}` in {within}", key.value));
        let is_top_level = super::keys::TOP.iter().any(|top| top.name == key.value);
        self.errors.push(if is_top_level {
            error.help("this is a top-level key: move it above the first table")
        } else {
            error.suggest(&key.value, valid.into_iter().map(|key| key.name))
        });
    }
}
