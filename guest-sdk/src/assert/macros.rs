//! The assertion macros.
//!
//! Conditions and operands are evaluated once in every build. Details are type-checked in every build, and evaluated
//! only for a hit that is reported.

/// Asserts that this is reached, and that the condition is never false.
///
/// The message is a constant string, and names the property. The optional details are a reference to anything
/// `Serialize`; they are evaluated only for the first true and the first false hit.
///
/// ```
/// let (used, capacity) = (3, 8);
/// wasm_proviso_guest::assert_always!(used <= capacity, "the pool holds", &[used, capacity]);
/// ```
#[macro_export]
macro_rules! assert_always {
    ($condition:expr, $message:expr $(, $details:expr)? $(,)?) => {
        $crate::__assert!("Always", $condition, $message $(, $details)?)
    };
}

/// Asserts that the condition is never false. Unlike [`assert_always!`], it need not be reached.
#[macro_export]
macro_rules! assert_always_or_unreachable {
    ($condition:expr, $message:expr $(, $details:expr)? $(,)?) => {
        $crate::__assert!("AlwaysOrUnreachable", $condition, $message $(, $details)?)
    };
}

/// Asserts that the condition is true at least once in all the runs. Arguments are as for [`assert_always!`].
#[macro_export]
macro_rules! assert_sometimes {
    ($condition:expr, $message:expr $(, $details:expr)? $(,)?) => {
        $crate::__assert!("Sometimes", $condition, $message $(, $details)?)
    };
}

/// Asserts that this is reached at least once in all the runs. Takes a message and optional details.
#[macro_export]
macro_rules! assert_reachable {
    ($message:expr $(, $details:expr)? $(,)?) => {
        $crate::__assert!("Reachable", true, $message $(, $details)?)
    };
}

/// Asserts that this is never reached. Takes a message and optional details. Unlike `unreachable!`, it returns.
#[macro_export]
macro_rules! assert_unreachable {
    ($message:expr $(, $details:expr)? $(,)?) => {
        $crate::__assert!("Unreachable", false, $message $(, $details)?)
    };
}

/// [`assert_always!`] of `left > right`, which also logs each new least `left - right`.
#[macro_export]
macro_rules! assert_always_greater_than {
    ($left:expr, $right:expr, $message:expr $(, $details:expr)? $(,)?) => {
        $crate::__compare!("Always", "numeric:min", false, $left, >, $right, $message $(, $details)?)
    };
}

/// [`assert_always!`] of `left >= right`, which also logs each new least `left - right`.
#[macro_export]
macro_rules! assert_always_greater_than_or_equal_to {
    ($left:expr, $right:expr, $message:expr $(, $details:expr)? $(,)?) => {
        $crate::__compare!("Always", "numeric:min", false, $left, >=, $right, $message $(, $details)?)
    };
}

/// [`assert_always!`] of `left < right`, which also logs each new greatest `left - right`.
#[macro_export]
macro_rules! assert_always_less_than {
    ($left:expr, $right:expr, $message:expr $(, $details:expr)? $(,)?) => {
        $crate::__compare!("Always", "numeric:max", true, $left, <, $right, $message $(, $details)?)
    };
}

/// [`assert_always!`] of `left <= right`, which also logs each new greatest `left - right`.
#[macro_export]
macro_rules! assert_always_less_than_or_equal_to {
    ($left:expr, $right:expr, $message:expr $(, $details:expr)? $(,)?) => {
        $crate::__compare!("Always", "numeric:max", true, $left, <=, $right, $message $(, $details)?)
    };
}

/// [`assert_sometimes!`] of `left > right`, which also logs each new greatest `left - right`.
#[macro_export]
macro_rules! assert_sometimes_greater_than {
    ($left:expr, $right:expr, $message:expr $(, $details:expr)? $(,)?) => {
        $crate::__compare!("Sometimes", "numeric:max", true, $left, >, $right, $message $(, $details)?)
    };
}

/// [`assert_sometimes!`] of `left >= right`, which also logs each new greatest `left - right`.
#[macro_export]
macro_rules! assert_sometimes_greater_than_or_equal_to {
    ($left:expr, $right:expr, $message:expr $(, $details:expr)? $(,)?) => {
        $crate::__compare!("Sometimes", "numeric:max", true, $left, >=, $right, $message $(, $details)?)
    };
}

/// [`assert_sometimes!`] of `left < right`, which also logs each new least `left - right`.
#[macro_export]
macro_rules! assert_sometimes_less_than {
    ($left:expr, $right:expr, $message:expr $(, $details:expr)? $(,)?) => {
        $crate::__compare!("Sometimes", "numeric:min", false, $left, <, $right, $message $(, $details)?)
    };
}

/// [`assert_sometimes!`] of `left <= right`, which also logs each new least `left - right`.
#[macro_export]
macro_rules! assert_sometimes_less_than_or_equal_to {
    ($left:expr, $right:expr, $message:expr $(, $details:expr)? $(,)?) => {
        $crate::__compare!("Sometimes", "numeric:min", false, $left, <=, $right, $message $(, $details)?)
    };
}

/// [`assert_always!`] that one of the named conditions is true, which also logs each change in them.
///
/// ```
/// let (primary, backup) = (false, true);
/// wasm_proviso_guest::assert_always_some!({ primary: primary, backup: backup }, "a replica is up");
/// ```
#[macro_export]
macro_rules! assert_always_some {
    ({$($name:ident: $condition:expr),* $(,)?}, $message:expr $(, $details:expr)? $(,)?) => {
        $crate::__combine!("Always", "boolean:min", false, |, {$($name: $condition),*}, $message $(, $details)?)
    };
}

/// [`assert_sometimes!`] that all the named conditions are true, which also logs each change in them.
#[macro_export]
macro_rules! assert_sometimes_all {
    ({$($name:ident: $condition:expr),* $(,)?}, $message:expr $(, $details:expr)? $(,)?) => {
        $crate::__combine!("Sometimes", "boolean:max", true, &, {$($name: $condition),*}, $message $(, $details)?)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __assert {
    ($kind:literal, $condition:expr, $message:expr) => {
        $crate::__assert!($kind, $condition, $message, &())
    };
    ($kind:literal, $condition:expr, $message:expr, $details:expr) => {{
        let condition: bool = $condition;
        if $crate::__private::ACTIVE {
            if let ::core::option::Option::Some(hit) = $crate::__site!($kind, "", $message).hit(condition) {
                hit.report($details);
            }
        }
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __compare {
    ($kind:literal, $guidance:literal, $maximize:literal, $left:expr, $operator:tt, $right:expr, $($rest:tt)*) => {{
        let operands = $crate::__private::Numbers($left, $right);
        let condition = operands.0 $operator operands.1;
        $crate::__guided!($kind, $guidance, $crate::__private::Extreme<$maximize>, condition, operands, $($rest)*)
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __combine {
    ($kind:literal, $guidance:literal, $empty:literal, $join:tt, {$($name:ident: $value:expr),*}, $($rest:tt)*) => {{
        let (condition, operands) = {
            $(let $name: bool = $value;)*
            ($empty $($join $name)*, $crate::__private::Booleans(&[$(::core::stringify!($name)),*], [$($name),*]))
        };
        $crate::__guided!($kind, $guidance, $crate::__private::Latest, condition, operands, $($rest)*)
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __guided {
    ($kind:literal, $guidance:literal, $filter:ty, $condition:ident, $operands:ident, $message:expr) => {
        $crate::__guided!($kind, $guidance, $filter, $condition, $operands, $message, &())
    };
    ($kind:literal, $guidance:literal, $filter:ty, $condition:ident, $operands:ident, $message:expr, $details:expr) => {
        if $crate::__private::ACTIVE {
            static __PROVISO_FILTER: $filter = <$filter>::new();
            let site = $crate::__site!($kind, $guidance, $message);
            if let ::core::option::Option::Some(hit) = site.hit($condition) {
                hit.report_with(&$operands, $details);
            }
            __PROVISO_FILTER.guide(site, &$operands);
        }
    };
}

/// Embeds an assertion's record, and gives its state.
#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($kind:literal, $guidance:literal, $message:expr) => {{
        const __PROVISO_FIELDS: &[&str; 9] = &[
            "1",
            $kind,
            $guidance,
            $message,
            ::core::file!(),
            ::core::concat!(::core::line!()),
            ::core::concat!(::core::column!()),
            ::core::module_path!(),
            // A function's name is not available to constants.
            "",
        ];
        const __PROVISO_RECORD: [u8; $crate::__private::encoded_len(__PROVISO_FIELDS)] =
            $crate::__private::encode(__PROVISO_FIELDS);
        $crate::__embed!(__PROVISO_RECORD);
        static __PROVISO_SITE: $crate::__private::Site = $crate::__private::Site::new(&__PROVISO_RECORD);
        &__PROVISO_SITE
    }};
}

#[cfg(all(feature = "enabled", target_family = "wasm"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __embed {
    ($record:ident) => {
        #[unsafe(link_section = "proviso.catalog")]
        static __PROVISO_SECTION: [u8; $record.len()] = $record;
        $crate::__private::keep!();
    };
}

#[cfg(not(all(feature = "enabled", target_family = "wasm")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __embed {
    ($record:ident) => {};
}
