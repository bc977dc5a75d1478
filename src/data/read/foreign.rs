//! Formats that tmlp doesn't read, so that an error can name the format and the cure.

/// A tar archive's signature lies furthest in.
pub const SIGNATURE_BYTES: usize = 265;

const UNPACK: &str = "unpack it first, or use gzip or zstd";
const EXPORT: &str = "export the table as CSV or Parquet";
const SAVE: &str = "save a table as CSV or Parquet, and an array as .npy";

/// Where a signature lies in the file, its bytes, the format, and the cure.
const FORMATS: [(usize, &[u8], &str, &str); 28] = [
    (4, b"1AY&SY", "compressed with bzip2", UNPACK),
    (0, b"\xfd7zXZ\0", "compressed with xz", UNPACK),
    (0, b"\x04\x22\x4d\x18", "compressed with LZ4", UNPACK),
    (0, b"\xff\x06\0\0sNaPpY", "compressed with Snappy", UNPACK),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7z archive", UNPACK),
    (0, b"Rar!\x1a\x07", "a RAR archive", UNPACK),
    (257, b"ustar\0", "a tar archive", "unpack it first"),
    (257, b"ustar  \0", "a tar archive", "unpack it first"),
    (0, b"PAR1", "a Parquet file inside a compressed one", "unpack it first"),
    (0, b"ARROW1", "an Arrow (Feather) file", EXPORT),
    (0, b"FEA1\0", "an Arrow (Feather) file", EXPORT),
    (0, b"\xff\xff\xff\xff", "an Arrow stream", EXPORT),
    (0, b"ORC\n", "an ORC file", EXPORT),
    (0, b"Obj\x01", "an Avro file", EXPORT),
    (0, b"\xd0\xcf\x11\xe0", "an Excel workbook (.xls)", "save the sheet as CSV"),
    (0, b"SQLite format 3\0", "an SQLite database", EXPORT),
    (8, b"DUCK\x40\0", "a DuckDB database", EXPORT),
    (0, b"PGDMP\x01", "a PostgreSQL dump", EXPORT),
    (0, b"PGCOPY\n\xff", "PostgreSQL's binary COPY format", EXPORT),
    (0, b"X\n\0\0", "an R data file (.rds)", EXPORT),
    (0, b"RDX3\n", "an R data file (.RData)", EXPORT),
    (0, b"\x89HDF", "an HDF5 file", SAVE),
    (0, b"\x80\x02", "a Python pickle", SAVE),
    (0, b"\x80\x03", "a Python pickle", SAVE),
    (0, b"\x80\x04", "a Python pickle", SAVE),
    (0, b"\x80\x05", "a Python pickle", SAVE),
    (0, b"<?xml ", "XML", EXPORT),
    (0, b"TMLPMODL", "a tmlp model", "a table or an array is needed here"),
];

/// What to say of a file that starts like this, if it is of one of these formats.
pub fn describe(start: &[u8]) -> Option<String> {
    let has = |offset: usize, signature| start.get(offset..).is_some_and(|rest| rest.starts_with(signature));
    let (_, _, format, cure) = FORMATS.iter().find(|(offset, signature, ..)| has(*offset, signature))?;
    Some(format!("this is {format}; {cure}"))
}

/// What to say of a zip archive, whose start holds the name of its first entry.
pub fn describe_zip(start: &[u8]) -> &'static str {
    let has = |name: &[u8]| start.windows(name.len()).any(|bytes| bytes == name);
    let workbook_entries: [&[u8]; 5] = [b"[Content_Types].xml", b"_rels/", b"docProps/", b"xl/", b"opendocument"];
    if workbook_entries.into_iter().any(has) {
        "this is a workbook (.xlsx or .ods); save the sheet as CSV"
    } else if has(b"data.pkl") {
        "this is a PyTorch file (.pt); save the tensor as .npy or safetensors"
    } else {
        "this is a zip archive; unzip it first"
    }
}
