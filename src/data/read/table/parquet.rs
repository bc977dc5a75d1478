//! Parquet tables.

use super::batch::{Content, RowBatch, RowReader, SAMPLED_ROWS, TableFile, Wanted};
use crate::{
    Error, Result,
    base::limits,
    data::{
        catalog::cell,
        read::{columns::Header, times, value},
    },
    ensure, error,
};
use parquet::{
    basic::LogicalType,
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    record::{Field, Row, reader::RowIter},
    schema::types::{Type, TypePtr},
};
use std::{fs::File, io::Write};
use uuid::Uuid;

const MICROSECONDS_PER_DAY: i64 = 86_400_000_000;
/// Not every integer from here on is a double, so a larger one is written with an exponent, as a rounded id is in text.
const LEAST_INEXACT: f64 = 9_007_199_254_740_992.0;
/// A sample of lists ends after this many bytes.
const SAMPLED_BYTES: usize = 256 << 10;

impl From<ParquetError> for Error {
    fn from(cause: ParquetError) -> Self {
        error!(BadInput, "{cause}")
    }
}

pub struct ParquetFile {
    reader: SerializedFileReader<File>,
    types: Vec<TypePtr>,
    header: Header,
}

/// How the values of one column become cells.
struct Conversion {
    name: String,
    content: Content,
    is_uuid: bool,
    /// Whether times stay counts since 1970, which are faster to read again than dates.
    keeps_counts: bool,
}

impl ParquetFile {
    pub fn open(file: File) -> Result<Self> {
        let reader = SerializedFileReader::new(file)?;
        let types = reader.metadata().file_metadata().schema().get_fields().to_vec();
        let header = Header::named(types.iter().map(|column| column.name().to_owned()).collect());
        Ok(Self { reader, types, header })
    }

    fn projection(&self, positions: impl Iterator<Item = usize>) -> Result<Option<Type>> {
        let schema_name = self.reader.metadata().file_metadata().schema().name();
        let columns = positions.map(|position| self.types[position].clone()).collect();
        Ok(Some(Type::group_type_builder(schema_name).with_fields(columns).build()?))
    }

    fn first_fields(&self, position: usize) -> Result<impl Iterator<Item = Result<Field>>> {
        let rows = self.reader.get_row_iter(self.projection([position].into_iter())?)?;
        let only_field = |row: Row| row.into_columns().pop().map_or(Field::Null, |(_, field)| field);
        Ok(rows.take(SAMPLED_ROWS).map(move |row| Ok(only_field(row?))))
    }

    fn conversion(&self, position: usize, content: Content) -> Result<Conversion> {
        let name = self.header.names[position].clone();
        Ok(Conversion { name, content, is_uuid: self.is_uuid(position)?, keeps_counts: content == Content::Value })
    }

    /// Spark and older programs store a UUID's 16 bytes without saying what they are.
    fn is_uuid(&self, position: usize) -> Result<bool> {
        let column = &self.types[position];
        if let Some(logical_type) = column.get_basic_info().logical_type_ref() {
            return Ok(*logical_type == LogicalType::Uuid);
        }
        let mut is_binary = false;
        for field in self.first_fields(position)? {
            match field? {
                Field::Null => {}
                Field::Bytes(bytes) if Uuid::from_slice(bytes.data()).is_ok() => {
                    is_binary |= bytes.as_utf8().map_or(true, |text| text.contains(char::is_control));
                }
                _ => return Ok(false),
            }
        }
        Ok(is_binary)
    }
}

impl TableFile for ParquetFile {
    fn header(&self) -> &Header {
        &self.header
    }

    fn first_cells(&self, position: usize) -> Result<Vec<String>> {
        let conversion = self.conversion(position, Content::Labels)?;
        let mut cells = Vec::new();
        let mut bytes = 0;
        for field in self.first_fields(position)? {
            let cell = conversion.shown(&field?)?;
            bytes += cell.len();
            cells.push(cell);
            if bytes > SAMPLED_BYTES {
                break;
            }
        }
        Ok(cells)
    }

    fn into_rows(self: Box<Self>, wanted: Vec<Wanted>) -> Result<Box<dyn RowReader>> {
        let mut conversions = Vec::new();
        for wanted in &wanted {
            conversions.push(wanted.position.map(|position| self.conversion(position, wanted.content)).transpose()?);
        }
        let projection = self.projection(wanted.iter().filter_map(|wanted| wanted.position))?;
        let rows = RowIter::from_file_into(Box::new(self.reader)).project(projection)?;
        Ok(Box::new(ParquetRows { rows, rows_read: 0, conversions }))
    }
}

struct ParquetRows {
    /// Holds only the wanted columns that the file has.
    rows: RowIter<'static>,
    rows_read: u64,
    /// `None` for a wanted column that the file lacks.
    conversions: Vec<Option<Conversion>>,
}

impl RowReader for ParquetRows {
    fn fill(&mut self, batch: &mut RowBatch) -> Result<()> {
        "row".clone_into(&mut batch.row_noun);
        let mut cell = Vec::new();
        while !batch.is_full() {
            let Some(row) = self.rows.next().transpose()? else { break };
            self.rows_read += 1;
            let mut fields = row.get_column_iter();
            for conversion in &self.conversions {
                cell.clear();
                if let Some(conversion) = conversion
                    && let Some((_, field)) = fields.next()
                {
                    conversion
                        .push(field, &mut cell)
                        .map_err(|error| error.at(format_args!("row {}", self.rows_read)))?;
                }
                batch.push_cell(&cell)?;
            }
            batch.end_row(self.rows_read);
        }
        Ok(())
    }
}

impl Conversion {
    fn push(&self, field: &Field, cell: &mut Vec<u8>) -> Result<()> {
        match (self.content, field) {
            (Content::Vector, _) => push_vector(field, cell),
            (Content::Labels, Field::ListInternal(list)) => {
                for element in list.elements() {
                    if matches!(element, Field::Str(_) | Field::Int(_) | Field::Long(_)) {
                        self.push_single(element, cell)?;
                        cell.push(cell::SEPARATOR);
                    }
                }
                cell.pop();
                Ok(())
            }
            (Content::Labels, Field::Group(_) | Field::MapInternal(_)) => Ok(()),
            _ => self.push_single(field, cell),
        }
    }

    /// A value as a text table would hold it.
    fn push_single(&self, field: &Field, cell: &mut Vec<u8>) -> Result<()> {
        match *field {
            Field::Null => {}
            Field::Int(value) => push_integer(value.into(), cell),
            Field::Long(value) => push_integer(value, cell),
            Field::TimestampMillis(count) => self.push_time(count.saturating_mul(1000), cell),
            Field::TimestampMicros(count) => self.push_time(count, cell),
            Field::Date(days) => self.push_time(i64::from(days).saturating_mul(MICROSECONDS_PER_DAY), cell),
            Field::Str(ref text) => cell.extend_from_slice(text.as_bytes()),
            Field::Bytes(ref bytes) => match Uuid::from_slice(bytes.data()) {
                Ok(uuid) if self.is_uuid => write!(cell, "{uuid}")?,
                _ => cell.extend_from_slice(bytes.data()),
            },
            // pandas stores a missing number as NaN.
            Field::Float(value) if value.is_nan() => {}
            Field::Double(value) if value.is_nan() => {}
            Field::Double(value) if value.abs() >= LEAST_INEXACT => write!(cell, "{value:.16e}")?,
            Field::Float(value) => write!(cell, "{value}")?,
            Field::Double(value) => write!(cell, "{value}")?,
            // Without a fraction it prints as "42.".
            Field::Decimal(_) => cell.extend_from_slice(field.to_string().trim_end_matches('.').as_bytes()),
            Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_) => {
                return Err(error!(BadInput, "the column {:?} holds lists or records, not single values", self.name));
            }
            _ => write!(cell, "{field}")?,
        }
        Ok(())
    }

    fn push_time(&self, microseconds: i64, cell: &mut Vec<u8>) {
        if self.keeps_counts {
            push_integer(microseconds, cell);
        } else {
            cell.extend_from_slice(times::iso(microseconds).as_bytes());
        }
    }

    /// For a sample: a vector as a list in brackets, whatever its type.
    fn shown(&self, field: &Field) -> Result<String> {
        let mut bytes = Vec::new();
        if !matches!(field, Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_)) {
            self.push_single(field, &mut bytes)?;
            return Ok(String::from_utf8_lossy(&bytes).into_owned());
        }
        match push_vector(field, &mut bytes) {
            Ok(()) => Ok(format!("{:?}", bytemuck::pod_collect_to_vec::<u8, f32>(&bytes))),
            Err(_) => Ok(field.to_string()),
        }
    }
}

fn push_integer(value: i64, cell: &mut Vec<u8>) {
    cell.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn number(field: &Field) -> Result<f32> {
    match *field {
        Field::Float(number) => Ok(number),
        Field::Double(number) => Ok(number as f32),
        Field::Float16(number) => Ok(number.to_f32()),
        Field::Byte(number) => Ok(number.into()),
        Field::UByte(number) => Ok(number.into()),
        Field::Int(number) => Ok(number as f32),
        _ => Ok(value::number(field.to_string().as_bytes(), "list's element")? as f32),
    }
}

fn push_vector(field: &Field, bytes: &mut Vec<u8>) -> Result<()> {
    match field {
        Field::Null => {}
        Field::Str(text) => value::push_vector(text.as_bytes(), bytes)?,
        Field::Group(vector) => push_spark_vector(vector, bytes)?,
        Field::ListInternal(list) => match list.elements() {
            [only @ Field::ListInternal(_)] => push_vector(only, bytes)?,
            elements => {
                ensure!(elements.len() <= limits::WIDTH, Limit, "the list has more than {} numbers", limits::WIDTH);
                for element in elements {
                    bytes.extend(number(element)?.to_ne_bytes());
                }
            }
        },
        _ => return Err(error!(BadInput, "{field} is not a list of numbers")),
    }
    Ok(())
}

/// Spark's vectors have `values`. A sparse one also has its `size`, and the `indices` of those values.
fn push_spark_vector(vector: &Row, bytes: &mut Vec<u8>) -> Result<()> {
    let part = |name: &str| vector.get_column_iter().find(|(key, _)| *key == name).map(|(_, field)| field);
    let Some(values @ Field::ListInternal(list)) = part("values") else {
        return Err(error!(BadInput, "a record is no vector unless it has a list of `values`, as Spark's do"));
    };
    let (Some(&Field::Int(size)), Some(Field::ListInternal(indices))) = (part("size"), part("indices")) else {
        return push_vector(values, bytes);
    };
    let size = usize::try_from(size).unwrap_or(usize::MAX);
    ensure!(size <= limits::WIDTH, Limit, "the vector has {size} numbers; the limit is {}", limits::WIDTH);
    let mut dense = vec![0.0; size];
    for (index, value) in indices.elements().iter().zip(list.elements()) {
        let place = if let Field::Int(index) = *index { dense.get_mut(index as usize) } else { None };
        *place.ok_or_else(|| error!(BadInput, "a vector of {size} numbers has the index {index}"))? = number(value)?;
    }
    bytes.extend_from_slice(bytemuck::cast_slice(&dense));
    Ok(())
}
