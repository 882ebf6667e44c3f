//! The form that omatui's types take, in files and in the ledger alike.

/// An object of users' data.
pub type Data = serde_json::Map<String, serde_json::Value>;

/// Declares structs whose keys are camelCase, and whose empty fields may be absent and are not stored.
macro_rules! record {
    ($($(#[$($meta:tt)*])* pub struct $name:ident { $($fields:tt)* })*) => {$(
        #[serde_with::apply(
            Option => #[serde(default, skip_serializing_if = "Option::is_none")],
            Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
            BTreeMap => #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")],
            BTreeSet => #[serde(default, skip_serializing_if = "std::collections::BTreeSet::is_empty")],
            Env => #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")],
            IndexMap => #[serde(default, skip_serializing_if = "indexmap::IndexMap::is_empty")],
            Data => #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")],
        )]
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        $(#[$($meta)*])*
        #[serde(rename_all = "camelCase")]
        pub struct $name { $($fields)* }
    )*};
}

/// Declares records that are part of a workflow file, and so of its JSON Schema.
macro_rules! section {
    ($($(#[$($meta:tt)*])* pub struct $name:ident { $($fields:tt)* })*) => {
        $crate::workflow::schema::record! {$(
            #[derive(schemars::JsonSchema)]
            #[serde(deny_unknown_fields)]
            $(#[$($meta)*])*
            pub struct $name { $($fields)* }
        )*}
    };
}

/// Declares enums that are written as one word, in the given case.
macro_rules! choice {
    ($($(#[$($meta:tt)*])* pub enum $name:ident in $case:literal { $($variants:tt)* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = $case)]
        $(#[$($meta)*])*
        pub enum $name { $($variants)* }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}

pub(crate) use choice;
pub(crate) use record;
pub(crate) use section;
