//! Tests of repair.
