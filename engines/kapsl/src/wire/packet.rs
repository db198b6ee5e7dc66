//! One tensor on the wire.

use std::borrow::Cow;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use benchlab_engine::{DType, TensorSpec, TensorView};

use super::Frame;
use super::cursor::{Cursor, Malformed, Result};

const LARGEST_RANK: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    pub shape: Vec<usize>,
    pub element: Element,
    pub data: Cow<'a, [u8]>,
}

/// The protocol's element types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Float32,
    Float64,
    Float16,
    Int32,
    Int64,
    Uint8,
    Text,
}

/// In the order of the enum: the name that is written, another that is read, and our own type.
const ELEMENTS: [(Element, &str, &str, DType); 7] = [
    (Element::Float32, "float32", "fp32", DType::F32),
    (Element::Float64, "float64", "fp64", DType::F64),
    (Element::Float16, "float16", "fp16", DType::F16),
    (Element::Int32, "int32", "i32", DType::I32),
    (Element::Int64, "int64", "i64", DType::I64),
    (Element::Uint8, "uint8", "u8", DType::U8),
    (Element::Text, "string", "utf8", DType::U8),
];

impl<'a> Packet<'a> {
    pub fn text(bytes: &'a [u8]) -> Self {
        Self {
            shape: vec![1, bytes.len()],
            element: Element::Text,
            data: bytes.into(),
        }
    }

    /// A type that the protocol lacks travels as `uint8`, with a last dimension of its size.
    pub fn of(tensor: TensorView<'a>) -> Self {
        let TensorSpec { dtype, shape, .. } = tensor.spec;
        let known = ELEMENTS.iter().find(|row| row.3 == *dtype);
        let width = known.is_none().then_some(dtype.size());
        Self {
            shape: shape.iter().copied().chain(width).collect(),
            element: known.map_or(Element::Uint8, |row| row.0),
            data: tensor.bytes.into(),
        }
    }

    /// The whole payload of a response.
    pub fn decode(payload: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor(payload);
        let packet = Self::read(&mut cursor)?;
        cursor.finish()?;
        Ok(packet)
    }

    /// Whether this is how a tensor of that type and shape travels.
    pub fn carries(&self, spec: &TensorSpec) -> bool {
        let expected = Packet::of(TensorView { spec, bytes: &[] });
        self.element == expected.element && self.shape == expected.shape
    }

    /// Text becomes one row of bytes, whatever shape it claims.
    pub fn with_true_shape(mut self) -> Self {
        if self.element == Element::Text {
            self.shape = vec![self.data.len()];
        }
        self
    }

    pub(super) fn read(cursor: &mut Cursor<'a>) -> Result<Self> {
        let rank = cursor.count("dimensions", LARGEST_RANK)?;
        let dimension = |_| {
            let size = i64::from_le_bytes(cursor.array()?);
            usize::try_from(size).map_err(|_| Malformed(format!("a dimension is {size}")))
        };
        let shape = (0..rank).map(dimension).collect::<Result<_>>()?;
        let element = Element::named(cursor.text()?)?;
        let data = match (cursor.option(Cursor::bytes)?, cursor.option(Cursor::bytes)?) {
            (Some(bytes), None) => Cow::Borrowed(bytes),
            (None, Some(text)) => (BASE64_STANDARD.decode(text))
                .map_err(|error| Malformed(format!("the data is not base64: {error}")))?
                .into(),
            _ => {
                return Err(Malformed(
                    "a tensor has its data twice, or not at all".into(),
                ));
            }
        };
        let packet = Self {
            shape,
            element,
            data,
        };
        let needed = (packet.shape.iter()).fold(element.dtype().size(), |bytes, &size| {
            bytes.saturating_mul(size)
        });
        // Servers do not check their own text, so its shape may count strings and not bytes.
        if element != Element::Text && needed != packet.data.len() {
            let found = packet.data.len();
            return Err(Malformed(format!(
                "{packet} needs {needed} bytes, and has {found}"
            )));
        }
        Ok(packet)
    }

    pub(super) fn encode<'b>(&'b self, frame: &mut Frame<'b>) {
        frame.put_count(self.shape.len());
        self.shape.iter().for_each(|&size| frame.put_count(size));
        frame.put_text(self.element.name());
        frame.put_option(Some(&*self.data), Frame::borrow);
        frame.put_option(None, Frame::put_text);
    }
}

impl Element {
    pub fn name(self) -> &'static str {
        ELEMENTS[self as usize].1
    }

    pub fn dtype(self) -> DType {
        ELEMENTS[self as usize].3
    }

    fn named(name: &str) -> Result<Self> {
        let is = |known: &str| known.eq_ignore_ascii_case(name);
        let row = ELEMENTS.iter().find(|row| is(row.1) || is(row.2));
        row.map(|row| row.0)
            .ok_or_else(|| Malformed(format!("`{name:.32}` is not an element type")))
    }
}

impl fmt::Display for Packet<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{:?}", self.element.name(), self.shape)
    }
}
