//! The kinds of index into a plan, each a type of its own.

index_vec::define_index_type! {
    /// Into `Plan::callees`.
    pub(crate) struct CalleeId = u32;
}

index_vec::define_index_type! {
    /// Into `Plan::contracts`.
    pub(crate) struct ContractId = u32;
}

index_vec::define_index_type! {
    /// Into `Plan::properties`.
    pub(crate) struct PropertyId = u32;
}
