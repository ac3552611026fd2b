//! Accounts that hold several currencies.

#![cfg(target_family = "wasm")]

use std::cell::Cell;

use exports::example::bank::ledger::{AccountBorrow, Guest, GuestAccount, Money, Refusal};

wit_bindgen::generate!({ world: "bank" });

const CURRENCIES: [&str; 3] = ["EUR", "JPY", "USD"];

struct Bank;

struct Account([Cell<u64>; CURRENCIES.len()]);

impl Account {
    fn purse(&self, currency: &str) -> Result<&Cell<u64>, Refusal> {
        Ok(&self.0[CURRENCIES.iter().position(|known| *known == currency).ok_or(Refusal::UnknownCurrency)?])
    }
}

impl Guest for Bank {
    type Account = Account;

    fn transfer(source: AccountBorrow<'_>, target: AccountBorrow<'_>, amount: Money) -> Result<(), Refusal> {
        let [source, target] = [source.get::<Account>(), target.get()].map(|it| it.purse(&amount.currency));
        let (source, target, cents) = (source?, target?, u64::from(amount.cents));
        let before = target.get();
        source.set(source.get().checked_sub(cents).ok_or(Refusal::TooLittle)?);
        target.set(cents + if cfg!(feature = "bug") { before } else { target.get() });
        Ok(())
    }
}

impl GuestAccount for Account {
    fn new(_owner: String) -> Account {
        Account(Default::default())
    }

    fn deposit(&self, amount: Money) -> Result<(), Refusal> {
        self.purse(&amount.currency).map(|purse| purse.set(purse.get() + u64::from(amount.cents)))
    }

    fn balance(&self, currency: String) -> u64 {
        self.purse(&currency).map_or(0, Cell::get)
    }
}

export!(Bank);
