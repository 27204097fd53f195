//! Widens a narrow float to the number that its writer meant: the one with the fewest digits that narrows to it.
//!
//! Widened bit for bit, 0.1 would be 0.10000000149011612, and equal to no literal.

use std::io::Write;

pub(super) fn of_single(single: f32) -> f64 {
    // Whole numbers below this are all there, so none has a shorter neighbour.
    const WHOLE: f32 = (1 << f32::MANTISSA_DIGITS) as f32;
    if !single.is_finite() || single.fract() == 0.0 && single.abs() <= WHOLE {
        return single.into();
    }
    let mut digits = std::io::Cursor::new([0; 24]);
    write!(digits, "{single:e}").expect("a float of 32 bits has at most nine digits");
    let digits = str::from_utf8(&digits.get_ref()[..digits.position() as usize]);
    digits.ok().and_then(|digits| digits.parse().ok()).expect("what is printed reads back")
}

/// Of 16 bits.
pub(super) fn of_half(bits: u16) -> f64 {
    let unsigned = bits & 0x7FFF;
    let magnitude = match unsigned {
        0x7C00 => f64::INFINITY,
        0x7C01.. => f64::NAN,
        _ if exact_half(unsigned).fract() == 0.0 => exact_half(unsigned),
        _ => {
            let [below, exact, above] = [unsigned - 1, unsigned, unsigned + 1].map(exact_half);
            let mut roundings = (0..5).filter_map(|places| format!("{exact:.places$e}").parse().ok());
            roundings
                .find(|&near: &f64| below + exact < 2.0 * near && 2.0 * near < exact + above)
                .unwrap_or(exact)
        }
    };
    if bits == unsigned { magnitude } else { -magnitude }
}

fn exact_half(unsigned: u16) -> f64 {
    let (exponent, fraction) = (i32::from(unsigned >> 10), f64::from(unsigned & 0x3FF));
    if exponent == 0 { fraction * 2f64.powi(-24) } else { (1024.0 + fraction) * 2f64.powi(exponent - 25) }
}
