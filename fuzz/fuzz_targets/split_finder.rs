#![no_main]

use loadrun_fuzz::reference::{check_cutter, dialect};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((&[size, choice @ ..], text)) = input.split_first_chunk::<4>() {
        check_cutter(&dialect(choice), text, [usize::from(size) + 1]);
    }
});
