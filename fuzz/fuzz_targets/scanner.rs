#![no_main]

use loadrun_fuzz::reference::{check_scanner, dialect};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((choice, text)) = input.split_first_chunk() {
        check_scanner(&dialect(*choice), text);
    }
});
