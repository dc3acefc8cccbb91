//! The transformer of BERT, DistilBERT and RoBERTa models.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use candle_core::{DType, Device, Result, Tensor, bail};
use candle_nn::{Activation, LayerNorm, Linear, Module};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    #[serde(alias = "n_layers")]
    num_hidden_layers: usize,
    #[serde(alias = "n_heads")]
    num_attention_heads: usize,
    #[serde(alias = "activation")]
    hidden_act: Activation,
    layer_norm_eps: Option<f64>,
    #[serde(default)]
    pub architectures: Vec<String>,
    #[serde(default)]
    pub id2label: BTreeMap<String, String>,
}

struct Weights {
    tensors: HashMap<String, Tensor>,
    epsilon: f64,
}

impl Weights {
    fn get(&self, name: &str) -> Result<Tensor> {
        match self.tensors.get(name) {
            Some(tensor) => tensor.to_dtype(DType::F32),
            None => bail!("its weights lack {name}"),
        }
    }

    fn pair(&self, name: &str) -> Result<(Tensor, Tensor)> {
        Ok((self.get(&format!("{name}.weight"))?, self.get(&format!("{name}.bias"))?))
    }

    fn linear(&self, name: &str) -> Result<Linear> {
        self.pair(name).map(|(weight, bias)| Linear::new(weight, Some(bias)))
    }

    fn norm(&self, name: &str) -> Result<LayerNorm> {
        self.pair(name).map(|(weight, bias)| LayerNorm::new(weight, bias, self.epsilon))
    }
}

/// The names of a layer's query, key, value, mixer, widener and narrower, and then of its two norms.
type LayerNames = ([&'static str; 6], [&'static str; 2]);

const BERT: LayerNames = (
    [
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
        "attention.output.dense",
        "intermediate.dense",
        "output.dense",
    ],
    ["attention.output.LayerNorm", "output.LayerNorm"],
);
const DISTILBERT: LayerNames = (
    ["attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin", "ffn.lin1", "ffn.lin2"],
    ["sa_layer_norm", "output_layer_norm"],
);

struct Layer {
    linears: Vec<Linear>,
    norms: Vec<LayerNorm>,
}

type Squash = fn(&Tensor) -> Result<Tensor>;

pub struct Encoder {
    words: Tensor,
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
    heads: usize,
    activation: Activation,
    /// What a classifier of whole texts puts before its last layer, with its activation.
    pooler: Option<(Linear, Squash)>,
    classifier: Option<Linear>,
}

impl Encoder {
    pub fn load(config: &Config, file: &Path) -> Result<Self> {
        let (stack, names, first_position, pooler, classifier) = match config.model_type.as_str() {
            "bert" => ("encoder", BERT, 0, "pooler.dense", "classifier"),
            "distilbert" => ("transformer", DISTILBERT, 0, "pre_classifier", "classifier"),
            "roberta" | "xlm-roberta" => ("encoder", BERT, 2, "classifier.dense", "classifier.out_proj"),
            other => {
                bail!("it is a {other} model, and only bert, distilbert, roberta and xlm-roberta models can be used")
            }
        };
        let plain = |name: String| {
            let bare = ["bert.", "distilbert.", "roberta."].iter().find_map(|family| name.strip_prefix(family));
            bare.unwrap_or(&name).replace(".gamma", ".weight").replace(".beta", ".bias")
        };
        let tensors =
            candle_core::safetensors::load(file, &Device::Cpu)?.into_iter().map(|(name, tensor)| (plain(name), tensor));
        let weights = Weights { tensors: tensors.collect(), epsilon: config.layer_norm_eps.unwrap_or(1e-12) };
        let layer = |index: usize| {
            let full = |name: &str| format!("{stack}.layer.{index}.{name}");
            Ok(Layer {
                linears: names.0.iter().map(|name| weights.linear(&full(name))).collect::<Result<_>>()?,
                norms: names.1.iter().map(|name| weights.norm(&full(name))).collect::<Result<_>>()?,
            })
        };
        let mut positions = weights.get("embeddings.position_embeddings.weight")?;
        let room = positions.dim(0)?.saturating_sub(first_position);
        if room < 8 || config.num_attention_heads == 0 {
            bail!("it has no attention heads or too few positions");
        }
        positions = positions.narrow(0, first_position, room)?;
        // Every token is of the first type.
        if let Ok(types) = weights.get("embeddings.token_type_embeddings.weight") {
            positions = positions.broadcast_add(&types.get(0)?)?;
        }
        let squash: Squash = if stack == "transformer" { Tensor::relu } else { Tensor::tanh };
        Ok(Self {
            words: weights.get("embeddings.word_embeddings.weight")?,
            positions,
            norm: weights.norm("embeddings.LayerNorm")?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            heads: config.num_attention_heads,
            activation: config.hidden_act,
            pooler: weights.linear(pooler).ok().map(|linear| (linear, squash)),
            classifier: weights.linear(classifier).or_else(|_| weights.linear("classifier")).ok(),
        })
    }

    pub fn most_tokens(&self) -> usize {
        self.positions.dims()[0]
    }

    /// Each sequence's states, one row a token. Sequences are stacked and not padded, so none affects another.
    pub fn states(&self, sequences: &[&[u32]]) -> Result<Vec<Tensor>> {
        let places: Vec<u32> = sequences.iter().flat_map(|ids| 0..ids.len() as u32).collect();
        let pick = |table: &Tensor, rows: &[u32]| table.index_select(&Tensor::new(rows, &Device::Cpu)?, 0);
        let mut states =
            self.norm.forward(&(pick(&self.words, &sequences.concat())? + pick(&self.positions, &places)?)?)?;
        let apart = |stacked: &Tensor| {
            let mut next = 0;
            let own = |ids: &&[u32]| {
                next += ids.len();
                stacked.narrow(0, next - ids.len(), ids.len())
            };
            sequences.iter().map(own).collect::<Result<Vec<_>>>()
        };
        for Layer { linears, norms } in &self.layers {
            let project = |index: usize| apart(&linears[index].forward(&states)?);
            let (queries, keys, values) = (project(0)?, project(1)?, project(2)?);
            let attended = (0..sequences.len()).map(|index| self.attend(&queries[index], &keys[index], &values[index]));
            let attended = Tensor::cat(&attended.collect::<Result<Vec<_>>>()?, 0)?;
            let mixed = norms[0].forward(&(linears[3].forward(&attended)? + &states)?)?;
            let widened = self.activation.forward(&linears[4].forward(&mixed)?)?;
            states = norms[1].forward(&(linears[5].forward(&widened)? + mixed)?)?;
        }
        apart(&states)
    }

    fn attend(&self, query: &Tensor, key: &Tensor, value: &Tensor) -> Result<Tensor> {
        let (tokens, width) = query.dims2()?;
        let size = width / self.heads;
        let by_head = |states: &Tensor| states.reshape((tokens, self.heads, size))?.transpose(0, 1)?.contiguous();
        let scores = (by_head(query)?.matmul(&by_head(key)?.t()?)? / (size as f64).sqrt())?;
        candle_nn::ops::softmax_last_dim(&scores)?.matmul(&by_head(value)?)?.transpose(0, 1)?.reshape((tokens, width))
    }

    /// The chance of each class, for each row.
    pub fn classify(&self, states: &Tensor) -> Result<Vec<Vec<f32>>> {
        let Some(classifier) = &self.classifier else { bail!("its weights lack a classifier") };
        candle_nn::ops::softmax_last_dim(&classifier.forward(states)?)?.to_vec2()
    }

    /// The chance of each class for a whole sequence, which its first token stands for.
    pub fn classify_whole(&self, states: &Tensor) -> Result<Vec<f32>> {
        let Some((pooler, squash)) = &self.pooler else { bail!("its weights lack a pooler") };
        Ok(self.classify(&squash(&pooler.forward(&states.narrow(0, 0, 1)?)?)?)?.concat())
    }
}
