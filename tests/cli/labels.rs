//! Labels on views.
