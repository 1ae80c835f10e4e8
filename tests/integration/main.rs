//! Tests that drive the real binary, and the library through its public API. FFmpeg and the
//! Python references are the independent judges.

mod archives;
mod bad_input;
mod clips;
mod commands;
mod daemon;
mod dicom;
mod element;
mod engine;
mod formats;
mod hip;
mod quality;
mod references;
mod region;
mod review;
mod stages;
mod support;
mod sweeps;
mod volumes;
