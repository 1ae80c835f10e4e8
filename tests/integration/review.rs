//! Review pages, in headless Chromium.
