//! The page, in headless Chromium.

mod browser;
mod link;
mod operating;
mod result;
