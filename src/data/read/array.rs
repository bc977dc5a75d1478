//! Arrays from `.npy` and safetensors files.
//!
//! The npyz and safetensors crates parse and check the headers. The numbers are decoded here, for both formats alike:
//! safetensors gives only raw bytes, and npyz neither converts between types nor reorders a column-major array.

use super::source::{self, NPY_MAGIC, Stream};
use crate::{
    Features, Matrix, Result,
    base::{job::Job, limits, memory},
    ensure, error,
};
use half::{bf16, f16};
use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar};
use safetensors::{
    Dtype, SafeTensors,
    tensor::{Metadata, TensorInfo},
};
use std::io::{self, Cursor, Read};

/// A `.npy` file starts with 6 bytes of magic, 2 of version, and the header's length: 2 bytes in version 1, else 4.
const NPY_PREAMBLE_BYTES: usize = 12;
/// How many numbers are read at once: few enough to stay in the cache, and to notice a cancellation soon.
const CHUNK_NUMBERS: usize = 1 << 16;

/// An array whose header has been read, and whose numbers have not.
pub struct ArrayReader<'a> {
    shape: Vec<u64>,
    /// The type of the numbers as NumPy writes it, such as `<f4`: byte order, kind, and size in bytes.
    /// Other safetensors types, such as `BF16`, keep their own names.
    dtype: String,
    order: Order,
    /// Starts at the first number.
    data: Stream<'a>,
    /// For an array of strings, which npyz decodes.
    header_of_strings: Option<NpyHeader>,
}

impl<'a> ArrayReader<'a> {
    pub fn npy(stream: Stream<'a>) -> Result<Self> {
        let (preamble, mut data) = source::peek(stream, NPY_PREAMBLE_BYTES)?;
        // npyz allocates whatever length the header claims, so a claim of 64 KiB or more is refused first.
        let is_version_1 = matches!(preamble[..], [.., 1, _, _, _, _, _]);
        let length_fits_two_bytes = preamble.ends_with(&[0, 0]);
        ensure!(is_version_1 || length_fits_two_bytes, BadInput, "the .npy header is damaged");

        let header = NpyHeader::from_reader(&mut data)
            .map_err(|cause| error!(BadInput, "the .npy header is damaged: {cause}"))?;
        let holds_strings = matches!(header.dtype(), DType::Plain(plain)
            if [TypeChar::UnicodeStr, TypeChar::ByteStr].contains(&plain.type_char())
                && (1..=limits::ID_BYTES as u64).contains(&plain.size_field()));
        let dtype = match header.dtype() {
            DType::Plain(plain) => plain.to_string(),
            other => other.descr(),
        };
        let shape = header.shape().to_vec();
        Ok(Self { shape, dtype, order: header.order(), data, header_of_strings: holds_strings.then_some(header) })
    }

    /// Opens the tensor named `chosen`, or else the file's only two-dimensional one.
    pub fn safetensors(mut stream: Stream, chosen: Option<&str>) -> Result<Self> {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes)?;
        // `SafeTensors::deserialize` checks no more than this does, and its views borrow `bytes`: keeping one past this
        // function would take a second copy of the tensor.
        let (header_bytes, metadata) =
            SafeTensors::read_metadata(&bytes).map_err(|cause| error!(BadInput, "bad safetensors: {cause}"))?;
        let tensor = choose_tensor(&metadata, chosen)?;
        let shape: Vec<u64> = tensor.shape.iter().map(|&size| size as u64).collect();

        // Offsets count from the end of the header, which follows its own length, a u64.
        let (offset, _) = tensor.data_offsets;
        let first_byte = size_of::<u64>() + header_bytes + offset;
        let mut data = Cursor::new(bytes);
        data.set_position(first_byte as u64);
        let dtype = dtype_name(tensor.dtype);
        Ok(Self { shape, dtype, order: Order::C, data: Box::new(data), header_of_strings: None })
    }

    /// The rows and the width. Encoders leave extra dimensions of one, as in (n, 1, d), which change no order.
    fn size(&self) -> Result<(usize, usize)> {
        let mut shape = self.shape.clone();
        while let Some(extra) = shape.iter().rposition(|&length| length == 1).filter(|_| shape.len() > 2) {
            shape.remove(extra);
        }
        let [rows, width] = shape[..] else {
            let shape = &self.shape;
            return Err(error!(BadInput, "the shape is {shape:?}, but two dimensions are needed: a row for each item"));
        };
        Features::check_shape(rows as usize, width as usize)?;
        Ok((rows as usize, width as usize))
    }

    #[cfg(feature = "archives")]
    pub fn is_matrix(&self) -> bool {
        self.shape.len() >= 2
    }

    /// An array of one dimension, as a matrix of one column.
    pub fn into_column(mut self) -> Result<Self> {
        let shape = &self.shape;
        ensure!(
            matches!(shape[..], [_] | [_, 1]),
            BadInput,
            "the shape is {shape:?}, but one dimension is needed here"
        );
        self.shape = vec![shape[0], 1];
        Ok(self)
    }

    pub fn read_floats(self, job: &Job) -> Result<Matrix> {
        let (rows, width) = self.size()?;
        let mut matrix = Matrix::zeros(rows, width)?;
        let values = matrix.values_mut();
        match self.dtype_without_byte_order() {
            "f2" => self.decode(values, job, |bytes| f16::from_le_bytes(bytes).to_f32())?,
            "BF16" => self.decode(values, job, |bytes| bf16::from_le_bytes(bytes).to_f32())?,
            "f4" => self.decode(values, job, f32::from_le_bytes)?,
            "f8" => self.decode(values, job, |bytes| f64::from_le_bytes(bytes) as f32)?,
            _ => self.decode_integers(values, job, |integer| integer as f32, "features must be numbers")?,
        }
        Ok(matrix)
    }

    /// The numbers, row after row, and the width.
    pub fn read_integers(self, job: &Job) -> Result<(Vec<i64>, usize)> {
        let (rows, width) = self.size()?;
        let mut values = memory::zeroed(rows * width)?;
        self.decode_integers(&mut values, job, |integer| integer, "integers are needed here")?;
        Ok((values, width))
    }

    /// Visits each of an array of integers or strings, as text.
    pub fn each_id(mut self, job: &Job, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if let Some(header) = self.header_of_strings.take() {
            let strings = NpyFile::with_header(header, self.data).data::<String>();
            for id in strings.map_err(|cause| error!(BadInput, "{cause}"))? {
                job.check()?;
                visit(id?.as_bytes())?;
            }
            return Ok(());
        }
        let is_unsigned = self.dtype_without_byte_order() == "u8";
        for id in self.into_column()?.read_integers(job)?.0 {
            let id = if is_unsigned { (id as u64).to_string() } else { id.to_string() };
            visit(id.as_bytes())?;
        }
        Ok(())
    }

    /// `rule` is what an error says the numbers should be.
    fn decode_integers<T>(self, values: &mut [T], job: &Job, convert: impl Fn(i64) -> T, rule: &str) -> Result<()> {
        match self.dtype_without_byte_order() {
            "b1" | "u1" => self.decode(values, job, |[byte]| convert(byte.into())),
            "i1" => self.decode(values, job, |bytes| convert(i8::from_le_bytes(bytes).into())),
            "i2" => self.decode(values, job, |bytes| convert(i16::from_le_bytes(bytes).into())),
            "u2" => self.decode(values, job, |bytes| convert(u16::from_le_bytes(bytes).into())),
            "i4" => self.decode(values, job, |bytes| convert(i32::from_le_bytes(bytes).into())),
            "u4" => self.decode(values, job, |bytes| convert(u32::from_le_bytes(bytes).into())),
            "i8" | "u8" => self.decode(values, job, |bytes| convert(i64::from_le_bytes(bytes))),
            "O" => Err(error!(BadInput, "the array holds Python objects; save it after .astype(str) or np.stack")),
            _ => Err(error!(BadInput, "the values are of type {}; {rule}", self.dtype)),
        }
    }

    fn dtype_without_byte_order(&self) -> &str {
        self.dtype.trim_start_matches(['<', '>', '|'])
    }

    /// Fills `values` in row-major order. `convert` takes the little-endian bytes of one number.
    fn decode<T, const SIZE: usize>(
        mut self,
        values: &mut [T],
        job: &Job,
        convert: impl Fn([u8; SIZE]) -> T,
    ) -> Result<()> {
        let (rows, width) = self.size()?;
        let mut buffer = vec![[0; SIZE]; CHUNK_NUMBERS.min(values.len())];
        for first in (0..values.len()).step_by(CHUNK_NUMBERS) {
            job.check()?;
            let count = CHUNK_NUMBERS.min(values.len() - first);
            let chunk = &mut buffer[..count];
            self.read_little_endian(chunk)?;
            match self.order {
                Order::C => {
                    for (value, bytes) in values[first..].iter_mut().zip(chunk) {
                        *value = convert(*bytes);
                    }
                }
                Order::Fortran => {
                    for (index, bytes) in (first..).zip(chunk) {
                        let row = index % rows;
                        let column = index / rows;
                        values[row * width + column] = convert(*bytes);
                    }
                }
            }
        }
        self.check_no_array_follows()
    }

    fn read_little_endian<const SIZE: usize>(&mut self, numbers: &mut [[u8; SIZE]]) -> Result<()> {
        self.data.read_exact(numbers.as_flattened_mut()).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => {
                error!(BadInput, "the file ends before its numbers of shape {:?} do", self.shape)
            }
            _ => cause.into(),
        })?;
        let is_big_endian = self.dtype.starts_with('>');
        if is_big_endian {
            for bytes in numbers {
                bytes.reverse();
            }
        }
        Ok(())
    }

    /// Repeated `np.save` calls on one file leave several arrays, of which only the first would be seen.
    fn check_no_array_follows(self) -> Result<()> {
        let (following, _) = source::peek(self.data, NPY_MAGIC.len())?;
        ensure!(following != NPY_MAGIC, BadInput, "the file holds several arrays, one after another; save them as one");
        Ok(())
    }
}

fn choose_tensor<'a>(metadata: &'a Metadata, chosen: Option<&str>) -> Result<&'a TensorInfo> {
    let names = metadata.offset_keys();
    let candidates: Vec<&TensorInfo> = match chosen {
        Some(name) => metadata.info(name).into_iter().collect(),
        None => metadata.tensors().into_values().filter(|tensor| tensor.shape.len() >= 2).collect(),
    };
    match candidates[..] {
        [tensor] => Ok(tensor),
        _ => Err(error!(BadInput, "set vector_column to the one of {names:?} that has a row for each item")),
    }
}

/// A safetensors type as [`ArrayReader::dtype`] holds it. The format is always little-endian.
fn dtype_name(dtype: Dtype) -> String {
    match dtype {
        Dtype::F16 => "<f2".into(),
        Dtype::F32 => "<f4".into(),
        Dtype::F64 => "<f8".into(),
        Dtype::BOOL => "|b1".into(),
        Dtype::I8 => "|i1".into(),
        Dtype::U8 => "|u1".into(),
        Dtype::I16 => "<i2".into(),
        Dtype::I32 => "<i4".into(),
        Dtype::I64 => "<i8".into(),
        other => format!("{other:?}"),
    }
}
