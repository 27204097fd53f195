//! The page, in headless Chromium.

mod browser;
mod charts;
mod link;
mod operating;
mod query;
mod result;
