//! Adaptive models, which learn from responses, and PMML models, which were trained elsewhere. Nothing here does I/O.

mod adaptive;
mod numbers;

pub use adaptive::{
    AucPoint, BinReport, CalibrationPoint, Changes, Method, Model, ModelReport, PredictorReport, Predictors, Response,
    Scorer, Settings,
};
