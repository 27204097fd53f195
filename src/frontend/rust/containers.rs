//! Keys and values made of others.

use std::cmp::Reverse;

use super::datum::{AsDatum, Columns, Datum, Decoder, Direction, Sought};

impl<T, A: AsDatum<T> + ?Sized> AsDatum<T> for &A {
    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>, direction: Direction) {
        A::write(self, out, direction);
    }

    #[inline(always)]
    fn print(&self, columns: &mut Columns) {
        A::print(self, columns);
    }
}

impl<T, A: AsDatum<T>> AsDatum<Reverse<T>> for Reverse<A> {
    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>, direction: Direction) {
        self.0.write(out, direction.reversed());
    }

    #[inline(always)]
    fn print(&self, columns: &mut Columns) {
        self.0.print(columns);
    }
}

impl<T: Datum> Datum for Reverse<T> {
    fn name() -> String {
        format!("Reverse<{}>", T::name())
    }

    fn seek(sought: &mut Sought, direction: Direction) -> Result<(), String> {
        T::seek(sought, direction.reversed())
    }

    #[inline(always)]
    fn read(&mut self, from: &mut Decoder, direction: Direction) {
        self.0.read(from, direction.reversed());
    }
}

impl<T, A: AsDatum<T>> AsDatum<Option<T>> for Option<A> {
    fn write(&self, out: &mut Vec<u8>, direction: Direction) {
        self.is_some().write(out, direction);
        self.iter().for_each(|value| value.write(out, direction));
    }

    fn print(&self, columns: &mut Columns) {
        match self {
            Some(value) => value.print(columns),
            None => "".print(columns),
        }
    }
}

impl<T: Datum> Datum for Option<T> {
    fn name() -> String {
        format!("Option<{}>", T::name())
    }

    fn seek(sought: &mut Sought, direction: Direction) -> Result<(), String> {
        let Some((text, rest)) = sought.texts.split_first() else { return Ok(()) };
        (!text.is_empty()).write(&mut sought.prefix, direction);
        if !text.is_empty() {
            return T::seek(sought, direction);
        }
        sought.texts = rest;
        Ok(())
    }

    fn read(&mut self, from: &mut Decoder, direction: Direction) {
        *self = from.take::<bool>(direction).then(|| from.take(direction));
    }
}

/// Stored as `Some` of each item and then `None`, so that a list sorts before those that go on from it.
impl<T, A: AsDatum<T>> AsDatum<Vec<T>> for [A] {
    fn write(&self, out: &mut Vec<u8>, direction: Direction) {
        self.iter().map(Some).chain([None]).for_each(|item| item.write(out, direction));
    }

    fn print(&self, columns: &mut Columns) {
        self.iter().for_each(|item| item.print(columns));
    }
}

impl<T, A: AsDatum<T>> AsDatum<Vec<T>> for Vec<A> {
    fn write(&self, out: &mut Vec<u8>, direction: Direction) {
        self.as_slice().write(out, direction);
    }

    fn print(&self, columns: &mut Columns) {
        self.as_slice().print(columns);
    }
}

impl<T: Datum> Datum for Vec<T> {
    fn name() -> String {
        format!("Vec<{}>", T::name())
    }

    fn seek(sought: &mut Sought, direction: Direction) -> Result<(), String> {
        // Items that print as nothing, as `()` does, would never use the texts up.
        for _ in 0..sought.texts.len() {
            if !sought.texts.is_empty() {
                true.write(&mut sought.prefix, direction);
                T::seek(sought, direction)?;
            }
        }
        Ok(())
    }

    fn read(&mut self, from: &mut Decoder, direction: Direction) {
        self.clear();
        self.extend(std::iter::from_fn(|| from.take::<Option<T>>(direction)));
    }
}

impl AsDatum<Self> for () {
    #[inline(always)]
    fn write(&self, _: &mut Vec<u8>, _: Direction) {}

    #[inline(always)]
    fn print(&self, _: &mut Columns) {}
}

impl Datum for () {
    fn name() -> String {
        "()".into()
    }

    fn seek(_: &mut Sought, _: Direction) -> Result<(), String> {
        Ok(())
    }

    #[inline(always)]
    fn read(&mut self, _: &mut Decoder, _: Direction) {}
}

/// Implements the traits for one size of tuple, which is stored as its items, one after the other.
macro_rules! tuple {
    ($($index:tt $T:ident $A:ident),*) => {
        impl<$($T, $A: AsDatum<$T>),*> AsDatum<($($T,)*)> for ($($A,)*) {
            #[inline(always)]
            fn write(&self, out: &mut Vec<u8>, direction: Direction) {
                $(self.$index.write(out, direction);)*
            }

            #[inline(always)]
            fn print(&self, columns: &mut Columns) {
                $(self.$index.print(columns);)*
            }
        }

        impl<$($T: Datum),*> Datum for ($($T,)*) {
            fn name() -> String {
                format!("({})", [$($T::name()),*].join(", "))
            }

            fn seek(sought: &mut Sought, direction: Direction) -> Result<(), String> {
                $($T::seek(sought, direction)?;)*
                Ok(())
            }

            #[inline(always)]
            fn read(&mut self, from: &mut Decoder, direction: Direction) {
                $(self.$index.read(from, direction);)*
            }
        }
    };
}

tuple!(0 T0 A0, 1 T1 A1);
tuple!(0 T0 A0, 1 T1 A1, 2 T2 A2);
tuple!(0 T0 A0, 1 T1 A1, 2 T2 A2, 3 T3 A3);
tuple!(0 T0 A0, 1 T1 A1, 2 T2 A2, 3 T3 A3, 4 T4 A4);
tuple!(0 T0 A0, 1 T1 A1, 2 T2 A2, 3 T3 A3, 4 T4 A4, 5 T5 A5);
tuple!(0 T0 A0, 1 T1 A1, 2 T2 A2, 3 T3 A3, 4 T4 A4, 5 T5 A5, 6 T6 A6);
tuple!(0 T0 A0, 1 T1 A1, 2 T2 A2, 3 T3 A3, 4 T4 A4, 5 T5 A5, 6 T6 A6, 7 T7 A7);
