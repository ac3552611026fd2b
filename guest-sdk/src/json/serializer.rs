//! A serde serializer that writes JSON as `serde_json` shapes it, to any `fmt::Write`.

use core::fmt::{self, Debug, Display, Write};

use serde::ser::{self, Serialize};

/// Why a value has no JSON.
#[derive(Debug)]
pub(super) enum Error {
    TooLong,
    CompoundKey,
    #[cfg(feature = "std")]
    Refused(std::string::String),
    #[cfg(not(feature = "std"))]
    Refused,
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::TooLong => "the details do not fit their buffer",
            Self::CompoundKey => "a map's key is not a string, a number or a bool",
            #[cfg(feature = "std")]
            Self::Refused(reason) => reason,
            #[cfg(not(feature = "std"))]
            Self::Refused => "the details refused to be serialized",
        })
    }
}

impl core::error::Error for Error {}

impl ser::Error for Error {
    fn custom<T: Display>(_reason: T) -> Self {
        #[cfg(feature = "std")]
        return Self::Refused(std::format!("{_reason}"));
        #[cfg(not(feature = "std"))]
        return Self::Refused;
    }
}

impl From<fmt::Error> for Error {
    fn from(_: fmt::Error) -> Self {
        Self::TooLong
    }
}

type Result<T = ()> = core::result::Result<T, Error>;

/// Writes one value.
pub(super) struct Json<'a> {
    out: &'a mut dyn Write,
    /// A map's key must be a string, so there scalars are quoted.
    is_key: bool,
}

impl<'a> Json<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, is_key: false }
    }

    fn scalar(self, value: &dyn Display) -> Result {
        if self.is_key { self.string(value) } else { Ok(write!(self.out, "{value}")?) }
    }

    fn float(self, value: f64, shortest: &dyn Debug) -> Result {
        match value {
            f64::INFINITY => self.string(&"Infinity"),
            f64::NEG_INFINITY => self.string(&"-Infinity"),
            _ if value.is_nan() => self.string(&"NaN"),
            _ => self.scalar(&format_args!("{shortest:?}")),
        }
    }

    fn string(self, value: &dyn Display) -> Result {
        self.out.write_char('"')?;
        write!(Escaped(self.out), "{value}")?;
        Ok(self.out.write_char('"')?)
    }

    fn open(self, open: &str, close: &'static str) -> Result<Compound<'a>> {
        if self.is_key {
            return Err(Error::CompoundKey);
        }
        self.out.write_str(open)?;
        Ok(Compound { out: self.out, separator: "", close })
    }

    /// Opens the one-member object that holds a variant's payload.
    fn variant(self, name: &str) -> Result<Self> {
        let mut object = self.open("{", "")?;
        object.key(name)?;
        Ok(Self::new(object.out))
    }
}

struct Escaped<'a>(&'a mut dyn Write);

impl Write for Escaped<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|character| match character {
            '"' | '\\' => write!(self.0, "\\{character}"),
            ..' ' => write!(self.0, "\\u{:04x}", character as u32),
            _ => self.0.write_char(character),
        })
    }
}

macro_rules! scalars {
    ($($method:ident: $scalar:ty),*) => {$(
        fn $method(self, value: $scalar) -> Result {
            self.scalar(&value)
        }
    )*};
}

impl<'a> ser::Serializer for Json<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    scalars!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64, serialize_i128: i128);
    scalars!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64, serialize_u128: u128);
    scalars!(serialize_bool: bool);

    fn serialize_f32(self, value: f32) -> Result {
        self.float(value.into(), &value)
    }

    fn serialize_f64(self, value: f64) -> Result {
        self.float(value, &value)
    }

    fn serialize_char(self, value: char) -> Result {
        self.string(&value)
    }

    fn serialize_str(self, value: &str) -> Result {
        self.string(&value)
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result {
        self.string(&value)
    }

    fn serialize_bytes(self, value: &[u8]) -> Result {
        self.collect_seq(value)
    }

    fn serialize_none(self) -> Result {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result {
        self.scalar(&"null")
    }

    fn serialize_unit_struct(self, _: &str) -> Result {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result {
        self.string(&variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, variant: &str, value: &T) -> Result {
        self.collect_map([(variant, value)])
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a>> {
        self.open("[", "]")
    }

    fn serialize_tuple(self, _: usize) -> Result<Compound<'a>> {
        self.open("[", "]")
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Compound<'a>> {
        self.open("[", "]")
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, variant: &str, _: usize) -> Result<Compound<'a>> {
        self.variant(variant)?.open("[", "]}")
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a>> {
        self.open("{", "}")
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Compound<'a>> {
        self.open("{", "}")
    }

    fn serialize_struct_variant(self, _: &str, _: u32, variant: &str, _: usize) -> Result<Compound<'a>> {
        self.variant(variant)?.open("{", "}}")
    }
}

/// An open array or object.
pub(super) struct Compound<'a> {
    out: &'a mut dyn Write,
    /// What goes before the next item.
    separator: &'static str,
    close: &'static str,
}

impl Compound<'_> {
    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        self.out.write_str(core::mem::take(&mut self.separator))?;
        key.serialize(Json { out: self.out, is_key: true })?;
        Ok(self.out.write_char(':')?)
    }

    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.out.write_str(core::mem::replace(&mut self.separator, ","))?;
        value.serialize(Json::new(self.out))
    }

    fn field<T: Serialize + ?Sized>(&mut self, key: &str, value: &T) -> Result {
        self.key(key)?;
        self.value(value)
    }
}

macro_rules! compounds {
    ($($name:ident { $($method:ident($($key:ident)?) => $step:ident),* })*) => {$(
        impl ser::$name for Compound<'_> {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($key: &'static str,)? item: &T) -> Result {
                self.$step($($key,)? item)
            })*

            fn end(self) -> Result {
                Ok(self.out.write_str(self.close)?)
            }
        }
    )*};
}

compounds! {
    SerializeSeq { serialize_element() => value }
    SerializeTuple { serialize_element() => value }
    SerializeTupleStruct { serialize_field() => value }
    SerializeTupleVariant { serialize_field() => value }
    SerializeMap { serialize_key() => key, serialize_value() => value }
    SerializeStruct { serialize_field(key) => field }
    SerializeStructVariant { serialize_field(key) => field }
}
