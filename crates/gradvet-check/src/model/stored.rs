//! Arrays and numbers in files, exactly: NaN, infinities, −0 and strides all survive.

use super::array::{Array, ArrayError, Buffer, check_count, element_count, row_major};
use super::dtype::DType;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::{fmt, sync::Arc};

/// Broadcasting lets a few bytes describe a huge array, so a stored one has limits.
const MOST_ELEMENTS: usize = 1 << 28;
const MOST_AXES: usize = 64;

/// A stored number. JSON has no NaN or infinity, so those are strings.
#[derive(Clone, Copy)]
enum Value {
    Integer(i64),
    Float(f64),
}

impl Value {
    fn float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    fn integer(self, dtype: DType) -> Result<i64, ArrayError> {
        match self {
            Self::Integer(value) => Ok(value),
            Self::Float(value) if value as i64 as f64 == value => Ok(value as i64),
            Self::Float(value) => Err(ArrayError(format!("{value} does not fit dtype {dtype}"))),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Integer(value) => to.serialize_i64(value),
            Self::Float(value) if value.is_finite() => to.serialize_f64(value),
            Self::Float(value) => to.collect_str(&value),
        }
    }
}

struct ValueVisitor;

impl de::Visitor<'_> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, \"NaN\", \"inf\" or \"-inf\"")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Integer(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value
            .try_into()
            .map_or(Value::Float(value as f64), Value::Integer))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Float(value))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        let value = text.trim().parse().map(Value::Float);
        value.map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ValueVisitor)
    }
}

/// For `#[serde(with = …)]` on an `f64` that may not be finite.
pub(crate) mod exact {
    use super::{Deserialize, Deserializer, Serialize, Serializer, Value};

    pub fn serialize<S: Serializer>(value: &f64, to: S) -> Result<S::Ok, S::Error> {
        Value::Float(*value).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
        Value::deserialize(from).map(Value::float)
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    dtype: DType,
    shape: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    strides: Option<Vec<usize>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    offset: Option<usize>,
    data: Vec<Value>,
}

impl Stored {
    fn into_array(self) -> Result<Array, ArrayError> {
        let Self {
            dtype,
            shape,
            strides,
            offset,
            data,
        } = self;
        if shape.len() > MOST_AXES || element_count(&shape)? > MOST_ELEMENTS {
            return Err(ArrayError(format!(
                "a stored array may have at most {MOST_AXES} axes and {MOST_ELEMENTS} elements"
            )));
        }
        if strides.is_none() && offset.is_none() {
            check_count(&shape, dtype.parts(), data.len())?;
        }
        let buffer = if dtype.is_differentiable() {
            Buffer::Floats(Arc::new(data.into_iter().map(Value::float).collect()))
        } else {
            let values: Result<_, _> = data.into_iter().map(|v| v.integer(dtype)).collect();
            Buffer::Integers(Arc::new(values?))
        };
        let strides = strides.unwrap_or_else(|| row_major(&shape));
        Array::strided(dtype, &shape, &strides, offset.unwrap_or(0), buffer)
    }
}

impl Serialize for Array {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let plain = self.is_contiguous() && self.strides == row_major(&self.shape);
        Stored {
            dtype: self.dtype,
            shape: self.shape.clone(),
            strides: (!plain).then(|| self.strides.clone()),
            offset: (!plain).then_some(self.offset),
            data: match &self.buffer {
                Buffer::Floats(values) => values.iter().copied().map(Value::Float).collect(),
                Buffer::Integers(values) => values.iter().copied().map(Value::Integer).collect(),
            },
        }
        .serialize(to)
    }
}

impl<'de> Deserialize<'de> for Array {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Stored::deserialize(from)?
            .into_array()
            .map_err(de::Error::custom)
    }
}
