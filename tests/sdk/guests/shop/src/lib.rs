//! A shopping cart, as a component.

#![cfg(target_family = "wasm")]

use std::cell::RefCell;

use exports::example::shop::carts::{self, CartBorrow, Discount, Extras, Guest, GuestCart, Line, Refusal};
use wasm_proviso_guest::prelude::*;

wit_bindgen::generate!({ world: "shop" });

struct Shop;

struct Cart {
    extras: Extras,
    /// Each line with the price of one item.
    lines: RefCell<Vec<(Line, u32)>>,
}

impl Guest for Shop {
    type Cart = Cart;

    fn print_receipt(cart: CartBorrow<'_>) {
        for (line, price) in cart.get::<Cart>().lines.borrow().iter() {
            println!("{} x {} at {price}", line.count, line.item);
        }
    }
}

impl GuestCart for Cart {
    fn new(extras: Extras) -> Self {
        Cart { extras, lines: RefCell::default() }
    }

    fn add(&self, line: Line) -> Result<(), Refusal> {
        if line.count == 0 {
            return Err(Refusal::EmptyLine);
        }
        let price = example::shop::prices::price_of(&line.item);
        assert_sometimes!(price.is_none(), "an item is unknown");
        self.lines.borrow_mut().push((line, price.ok_or(Refusal::UnknownItem)?));
        Ok(())
    }

    fn lines(&self) -> Vec<Line> {
        self.lines.borrow().iter().map(|(line, _)| line.clone()).collect()
    }

    fn total(&self, discount: Discount) -> i64 {
        let goods: i64 =
            self.lines.borrow().iter().map(|(line, price)| i64::from(line.count) * i64::from(*price)).sum();
        let off = match discount {
            Discount::None => 0,
            Discount::Percent(percent) => goods * i64::from(percent) / 100,
            Discount::Cents(cents) if cfg!(feature = "bug") => cents.into(),
            Discount::Cents(cents) => goods.min(cents.into()),
        };
        assert_always!(off <= goods, "a discount is at most the price");
        goods - off + if self.extras.contains(Extras::EXPRESS) { 500 } else { 0 }
    }

    fn merge(first: carts::Cart, second: CartBorrow<'_>) -> carts::Cart {
        assert_reachable!("carts are merged");
        first.get::<Cart>().lines.borrow_mut().extend(second.get::<Cart>().lines.borrow().iter().cloned());
        first
    }
}

export!(Shop);
