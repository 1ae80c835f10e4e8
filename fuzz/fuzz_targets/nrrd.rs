#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| despeckle_fuzz::nrrd(bytes));
