//! Runs each program of `examples/buses` against a model of its bus.

mod can;
mod j1850;
mod mil1553;
mod node;
mod rig;
mod soft_uart;
mod waveform;
mod ws2812;
