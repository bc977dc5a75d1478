//! Two-dimensional arrays from `.npy` and safetensors files.

use super::source::{self, Stream};
use crate::{
    Features, Matrix, Result,
    base::{job::Job, memory},
    ensure, error,
};
use half::{bf16, f16};
use npyz::{DType, NpyHeader, Order};
use safetensors::{Dtype, SafeTensors};
use std::io::{self, Cursor, Read};

/// An array whose numbers are still to be read.
pub struct Array {
    pub rows: usize,
    pub width: usize,
    /// The type as NumPy writes it, such as `<f4`.
    kind: String,
    column_major: bool,
    data: Stream,
}

impl Array {
    pub fn npy(stream: Stream) -> Result<Self> {
        let (start, mut data) = source::peek(stream, 12)?;
        // Version 1 states the header's length in two bytes; later ones could ask for gigabytes.
        ensure!(matches!(start[..], [.., 1, _, _, _, _, _] | [.., 0, 0]), BadInput, "the .npy header is damaged");
        let header = NpyHeader::from_reader(&mut data)
            .map_err(|cause| error!(BadInput, "the .npy header is damaged: {cause}"))?;
        let kind = match header.dtype() {
            DType::Plain(kind) => kind.to_string(),
            other => other.descr(),
        };
        Self::new(header.shape(), kind, header.order() == Order::Fortran, data)
    }

    pub fn safetensors(mut stream: Stream, chosen: Option<&str>) -> Result<Self> {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes)?;
        let (header, tensors) =
            SafeTensors::read_metadata(&bytes).map_err(|cause| error!(BadInput, "bad safetensors: {cause}"))?;
        let fits = |name: &String| {
            chosen.map_or(tensors.info(name).is_some_and(|info| info.shape.len() == 2), |wanted| name == wanted)
        };
        let names = tensors.offset_keys();
        let found: Vec<_> = names.iter().filter(|name| fits(name)).filter_map(|name| tensors.info(name)).collect();
        let [info] = found[..] else {
            return Err(error!(BadInput, "set vector_column to the one of {names:?} that has a row for each item"));
        };
        let kind = match info.dtype {
            Dtype::F16 => "<f2".into(),
            Dtype::F32 => "<f4".into(),
            Dtype::F64 => "<f8".into(),
            Dtype::I32 => "<i4".into(),
            Dtype::I64 => "<i8".into(),
            other => format!("{other:?}"),
        };
        let mut data = Cursor::new(bytes);
        data.set_position((8 + header + info.data_offsets.0) as u64);
        Self::new(&info.shape.iter().map(|&size| size as u64).collect::<Vec<_>>(), kind, false, Box::new(data))
    }

    fn new(shape: &[u64], kind: String, column_major: bool, data: Stream) -> Result<Self> {
        let &[rows, width] = shape else {
            return Err(error!(BadInput, "the shape is {shape:?}, but two dimensions are needed: a row for each item"));
        };
        Features::check_shape(rows as usize, width as usize)?;
        Ok(Self { rows: rows as usize, width: width as usize, kind, column_major, data })
    }

    pub fn floats(self, job: &Job) -> Result<Matrix> {
        let mut matrix = Matrix::zeros(self.rows, self.width)?;
        let target = matrix.values_mut();
        match self.kind.trim_start_matches(['<', '>']) {
            "f2" => self.decode(target, job, |bytes| f16::from_le_bytes(bytes).to_f32()),
            "BF16" => self.decode(target, job, |bytes| bf16::from_le_bytes(bytes).to_f32()),
            "f4" => self.decode(target, job, f32::from_le_bytes),
            "f8" => self.decode(target, job, |bytes| f64::from_le_bytes(bytes) as f32),
            _ => Err(error!(
                BadInput,
                "the numbers are of type {}; features must be float16, float32 or float64", self.kind
            )),
        }?;
        Ok(matrix)
    }

    pub fn integers(self, job: &Job) -> Result<Vec<i64>> {
        let mut values = memory::zeroed(self.rows * self.width)?;
        match self.kind.trim_start_matches(['<', '>']) {
            "i4" => self.decode(&mut values, job, |bytes| i32::from_le_bytes(bytes).into()),
            "u4" => self.decode(&mut values, job, |bytes| u32::from_le_bytes(bytes).into()),
            "i8" | "u8" => self.decode(&mut values, job, i64::from_le_bytes),
            _ => Err(error!(BadInput, "the numbers are of type {}; neighbour lists must be int32 or int64", self.kind)),
        }?;
        Ok(values)
    }

    fn decode<T, const SIZE: usize>(
        mut self,
        target: &mut [T],
        job: &Job,
        convert: impl Fn([u8; SIZE]) -> T,
    ) -> Result<()> {
        const STEP: usize = 1 << 16;
        let (mut buffer, rows, width) = (vec![[0; SIZE]; STEP], self.rows, self.width);
        for first in (0..target.len()).step_by(STEP) {
            job.check()?;
            let numbers = &mut buffer[..STEP.min(target.len() - first)];
            self.data.read_exact(numbers.as_flattened_mut()).map_err(|cause| match cause.kind() {
                io::ErrorKind::UnexpectedEof => {
                    error!(BadInput, "the file ends before its {rows} × {width} numbers do")
                }
                _ => cause.into(),
            })?;
            if self.kind.starts_with('>') {
                numbers.iter_mut().for_each(|bytes| bytes.reverse());
            }
            if self.column_major {
                (first..).zip(numbers).for_each(|(at, bytes)| target[at % rows * width + at / rows] = convert(*bytes));
            } else {
                target[first..].iter_mut().zip(numbers).for_each(|(value, bytes)| *value = convert(*bytes));
            }
        }
        // Repeated np.save calls on one file leave several arrays, of which only the first would be seen.
        let more = source::peek(self.data, 6)?.0;
        ensure!(more != b"\x93NUMPY", BadInput, "the file holds several arrays, one after another; save them as one");
        Ok(())
    }
}
