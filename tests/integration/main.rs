//! Tests that drive the real binary, and the library through its public API. FFmpeg and the
//! Python references are the independent judges.

mod archives;
mod bad_input;
mod clips;
mod codecs;
mod commands;
mod crashes;
mod cuda;
mod daemon;
mod damage;
mod data_sets;
mod dicom;
mod element;
mod engine;
mod formats;
mod grow;
mod hip;
mod phantom;
mod pipes;
mod privacy;
mod quality;
mod references;
mod region;
mod released;
mod reruns;
mod review;
mod setup;
mod spans;
mod stages;
mod stills;
mod support;
mod surface;
mod sweeps;
mod video;
mod volumes;
