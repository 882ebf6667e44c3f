//! Remote steps. Those that need a server are ignored unless `.ci/temporal` runs them.

#[cfg(not(feature = "temporal"))]
mod absent;
#[cfg(feature = "temporal")]
mod cluster;
#[cfg(feature = "temporal")]
mod on_temporal;
#[cfg(feature = "temporal")]
mod scaling;
