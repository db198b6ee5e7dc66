//! Saving a changed model in another folder.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use prost::Message;

use super::model::LARGEST_FILE;
use super::{GraphProto, ModelProto, NodeProto, StringEntry, TensorProto};

const WEIGHTS_FILE: &str = "weights.bin";
/// Runtimes read small tensors, such as shapes, only from the model itself.
const LEAST_EXTERNAL_BYTES: usize = 1 << 16;

impl ModelProto {
    /// Takes in the external data that lie in `source`. If the model then exceeds protobuf's limit,
    /// its weights go to one file beside it.
    pub fn write(self, path: &Path, source: &Path) -> Result<()> {
        self.write_within(path, source, LARGEST_FILE)
    }

    fn write_within(mut self, path: &Path, source: &Path, limit: u64) -> Result<()> {
        for tensor in self
            .tensors_mut()
            .into_iter()
            .filter(|tensor| tensor.is_external())
        {
            *tensor = TensorProto::from_tensor(&tensor.to_tensor(source)?);
        }
        if self.encoded_len() as u64 > limit {
            let mut file = File::create(path.with_file_name(WEIGHTS_FILE))?;
            for tensor in self.tensors_mut() {
                let Some(bytes) = tensor
                    .raw_data
                    .take_if(|bytes| bytes.len() >= LEAST_EXTERNAL_BYTES)
                else {
                    continue;
                };
                let entries = [
                    ("location", WEIGHTS_FILE.to_owned()),
                    ("offset", file.stream_position()?.to_string()),
                    ("length", bytes.len().to_string()),
                ];
                tensor.external_data = entries
                    .map(|(key, value)| StringEntry {
                        key: key.into(),
                        value,
                    })
                    .into();
                tensor.data_location = 1;
                file.write_all(&bytes)?;
            }
            ensure!(
                self.encoded_len() as u64 <= limit,
                "the model is over ONNX's limit of 2 GiB"
            );
        }
        Ok(fs::write(path, self.to_bytes())?)
    }

    /// Initializers and attributes, at every depth.
    pub fn tensors_mut(&mut self) -> Vec<&mut TensorProto> {
        let mut tensors = Vec::new();
        self.graph
            .iter_mut()
            .for_each(|graph| in_graph(graph, &mut tensors));
        self.functions
            .iter_mut()
            .for_each(|function| in_nodes(&mut function.node, &mut tensors));
        tensors
    }
}

fn in_graph<'a>(graph: &'a mut GraphProto, tensors: &mut Vec<&'a mut TensorProto>) {
    tensors.extend(&mut graph.initializer);
    for sparse in &mut graph.sparse_initializer {
        tensors.extend(sparse.values.iter_mut().chain(&mut sparse.indices));
    }
    in_nodes(&mut graph.node, tensors);
}

fn in_nodes<'a>(nodes: &'a mut [NodeProto], tensors: &mut Vec<&'a mut TensorProto>) {
    for attribute in nodes.iter_mut().flat_map(|node| &mut node.attribute) {
        tensors.extend(attribute.t.iter_mut().chain(&mut attribute.tensors));
        attribute
            .g
            .iter_mut()
            .chain(&mut attribute.graphs)
            .for_each(|graph| in_graph(graph, tensors));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::onnx::GraphBuilder;

    #[test]
    fn weights_move_out_of_a_model_that_is_too_large_and_back_in() {
        let mut graph = GraphBuilder::new("weights", 17);
        for length in [20_000, 3, 30_000] {
            graph.floats(
                &[length],
                &Vec::from_iter((0..length).map(|place| (place + length) as f32)),
            );
        }
        let model = graph.finish();
        let [apart, whole] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [first, second] = [&apart, &whole].map(|folder| folder.path().join("model.onnx"));

        model
            .clone()
            .write_within(&first, Path::new(""), 1000)
            .unwrap();
        let read = ModelProto::read(&first).unwrap();
        assert_eq!(
            Vec::from_iter(read.check_tensors(apart.path()).unwrap()),
            [Path::new(WEIGHTS_FILE)]
        );
        read.write(&second, apart.path()).unwrap();
        assert_eq!(ModelProto::read(&second).unwrap(), model);
    }
}
