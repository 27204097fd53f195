#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| mrstream::fuzzing::nested(data));
