//! Adaptive models, which learn from responses, and PMML models, which were trained elsewhere. Nothing here does I/O.

mod adaptive;
mod numbers;
mod pmml;

pub use adaptive::{
    AucPoint, BinReport, CalibrationPoint, Changes, Method, Model, ModelReport, PredictorReport, Predictors, Response,
    Scorer, Settings,
};
pub use pmml::{Gives, PMML_MAX_BYTES, Pmml, Scored};
