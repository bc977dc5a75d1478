//! Writing Parquet tables.

use crate::{Error, Result, error};
use parquet::{
    basic::Compression,
    data_type::{ByteArray, ByteArrayType, FloatType, Int32Type},
    errors::ParquetError,
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::parser::parse_message_type,
};
use std::io::Write;

/// Some rows of one column.
pub enum ColumnValues<'a> {
    Texts(Vec<&'a [u8]>),
    Integers(Vec<i32>),
    Floats(Vec<f32>),
    /// Rows of `width` numbers, one after the other.
    Vectors {
        values: Vec<f32>,
        width: usize,
    },
}

impl ColumnValues<'_> {
    /// The column in the schema language of Parquet.
    fn declaration(&self, name: &str) -> String {
        match self {
            Self::Texts(_) => format!("required binary {name} (STRING);"),
            Self::Integers(_) => format!("required int32 {name};"),
            Self::Floats(_) => format!("required float {name};"),
            Self::Vectors { .. } => {
                format!("required group {name} (LIST) {{ repeated group list {{ required float element; }} }}")
            }
        }
    }
}

/// The only thing that can go wrong in writing is the file.
fn as_io_error(cause: ParquetError) -> Error {
    error!(Io, "{cause}")
}

/// Writes a row group for each of `groups`, which all have the same named columns. There must be at least one.
pub fn parquet<'a>(
    out: &mut (dyn Write + Send),
    groups: impl Iterator<Item = Result<Vec<(&'static str, ColumnValues<'a>)>>>,
) -> Result<()> {
    let mut groups = groups.peekable();
    let first = groups.peek().and_then(|first| first.as_deref().ok()).unwrap_or_default();
    let declarations: String = first.iter().map(|(name, values)| values.declaration(name)).collect();
    let schema = parse_message_type(&format!("message table {{ {declarations} }}"))?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(out, schema.into(), properties.into()).map_err(as_io_error)?;
    for group in groups {
        write_group(&mut writer, group?).map_err(as_io_error)?;
    }
    writer.close().map_err(as_io_error)?;
    Ok(())
}

fn write_group<W: Write + Send>(
    writer: &mut SerializedFileWriter<W>,
    columns: Vec<(&str, ColumnValues)>,
) -> Result<(), ParquetError> {
    let mut group = writer.next_row_group()?;
    for (_, values) in columns {
        let Some(mut column) = group.next_column()? else { break };
        match values {
            ColumnValues::Texts(texts) => {
                let as_utf8 = |text| ByteArray::from(String::from_utf8_lossy(text).as_ref());
                let texts: Vec<ByteArray> = texts.into_iter().map(as_utf8).collect();
                column.typed::<ByteArrayType>().write_batch(&texts, None, None)?
            }
            ColumnValues::Integers(numbers) => column.typed::<Int32Type>().write_batch(&numbers, None, None)?,
            ColumnValues::Floats(numbers) => column.typed::<FloatType>().write_batch(&numbers, None, None)?,
            ColumnValues::Vectors { values, width } => {
                // Every number is present, and one that repeats at level zero starts a row.
                let definitions = vec![1; values.len()];
                let repetitions: Vec<i16> = (0..values.len()).map(|at| i16::from(at % width != 0)).collect();
                column.typed::<FloatType>().write_batch(&values, Some(&definitions), Some(&repetitions))?
            }
        };
        column.close()?;
    }
    group.close()?;
    Ok(())
}
