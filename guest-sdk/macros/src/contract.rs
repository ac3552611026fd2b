//! The attribute's arguments: inline TOML, with the shape of each key checked.

use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Ident, LitBool, LitStr, Result, Token, braced, bracketed, token};

const KEYS: &str = "args, requires, raises, ret, fn, fn_p, sometimes, before, after, signature, export, on_error, \
                    calls, optional, pure, name and predicates";

pub struct Contract(pub Table);

/// Entries in the order written, which is the order they are checked in.
pub struct Table(pub Vec<Entry>);

pub struct Entry {
    pub key: LitStr,
    pub value: Value,
}

pub enum Value {
    Text(LitStr),
    Flag(LitBool),
    List(Vec<LitStr>),
    Table(Table),
}

impl Contract {
    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.0.0.iter().find(|entry| entry.key.value() == key)
    }

    pub fn text(&self, key: &str) -> Option<&LitStr> {
        match &self.get(key)?.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The entries of a key whose value is a table.
    pub fn entries(&self, key: &str) -> &[Entry] {
        match self.get(key) {
            Some(Entry { value: Value::Table(table), .. }) => &table.0,
            _ => &[],
        }
    }
}

impl Parse for Contract {
    fn parse(input: ParseStream) -> Result<Self> {
        let table: Table = input.parse()?;
        table.0.iter().try_for_each(check)?;
        Ok(Self(table))
    }
}

impl Parse for Table {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut entries: Vec<Entry> = Vec::new();
        for entry in Punctuated::<Entry, Token![,]>::parse_terminated(input)? {
            let key = entry.key.value();
            if entries.iter().any(|earlier| earlier.key.value() == key) {
                return Err(Error::new(entry.key.span(), format!("`{key}` is given twice")));
            }
            entries.push(entry);
        }
        Ok(Self(entries))
    }
}

impl Parse for Entry {
    fn parse(input: ParseStream) -> Result<Self> {
        let key = if input.peek(LitStr) {
            input.parse()?
        } else {
            let name = Ident::parse_any(input)?;
            LitStr::new(&name.unraw().to_string(), name.span())
        };
        input.parse::<Token![=]>()?;
        Ok(Self { key, value: input.parse()? })
    }
}

impl Parse for Value {
    fn parse(input: ParseStream) -> Result<Self> {
        let next = input.lookahead1();
        if next.peek(LitStr) {
            input.parse().map(Self::Text)
        } else if next.peek(LitBool) {
            input.parse().map(Self::Flag)
        } else if next.peek(token::Bracket) {
            let items;
            bracketed!(items in input);
            Ok(Self::List(Punctuated::<LitStr, Token![,]>::parse_terminated(&items)?.into_iter().collect()))
        } else if next.peek(token::Brace) {
            let entries;
            braced!(entries in input);
            entries.parse().map(Self::Table)
        } else {
            Err(next.error())
        }
    }
}

impl Value {
    fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    fn is_one_of(&self, choices: [&str; 2]) -> bool {
        matches!(self, Self::Text(text) if choices.contains(&text.value().as_str()))
    }

    fn is_table_of(&self, fits: fn(&Self) -> bool) -> bool {
        matches!(self, Self::Table(table) if table.0.iter().all(|entry| fits(&entry.value)))
    }

    fn is_clauses(&self) -> bool {
        matches!(self, Self::Text(_) | Self::List(_)) || self.is_table_of(Self::is_text)
    }
}

fn check(Entry { key, value }: &Entry) -> Result<()> {
    let name = key.value();
    let (fits, shape) = match name.as_str() {
        "requires" | "raises" | "ret" | "fn" | "fn_p" | "sometimes" => {
            (value.is_clauses(), "a string, a list of strings or a table of strings")
        }
        "args" => (value.is_table_of(Value::is_clauses), r#"clauses by parameter, such as `{ x = "it > 0" }`"#),
        "predicates" => (value.is_table_of(Value::is_text), "a table of strings"),
        "before" | "after" | "signature" | "export" | "name" => (value.is_text(), "a string"),
        "on_error" => (value.is_one_of(["fail", "record"]), r#""fail" or "record""#),
        "calls" => (value.is_one_of(["all", "boundary"]), r#""all" or "boundary""#),
        "optional" | "pure" => (matches!(value, Value::Flag(_)), "`true` or `false`"),
        _ => return Err(Error::new(key.span(), format!("unknown key `{name}`; a contract takes {KEYS}"))),
    };
    if fits { Ok(()) } else { Err(Error::new(key.span(), format!("`{name}` takes {shape}"))) }
}
