//! Secondary records that outgrow memory, in a temporary SQLite file by key.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::row::{RowConverter, Rows, SortField};
use flowloom_expr::sort_rows;
use flowloom_model::{Error, Result};
use flowloom_records::arrow_error;
use flowloom_records::host::Host;
use parking_lot::Mutex;
use rusqlite::Connection;

pub struct OnDisk {
    // The connection is closed before its file is removed.
    connection: Mutex<Connection>,
    _file: tempfile::TempPath,
    converter: Arc<RowConverter>,
}

fn disk_error(error: impl std::fmt::Display) -> Error {
    Error::new(error).within("a secondary source's work file")
}

fn key_bytes(keys: &[ArrayRef]) -> Rows {
    sort_rows(&keys.iter().map(|key| (key.clone(), false)).collect::<Vec<_>>())
}

impl OnDisk {
    /// `like` has the types of the columns that it will hold.
    pub fn create(like: &[ArrayRef], cache_bytes: usize, host: &dyn Host) -> Result<Self> {
        let file = tempfile::NamedTempFile::with_prefix_in("secondary-", host.work_folder()?)
            .map_err(disk_error)?
            .into_temp_path();
        let connection = Connection::open(&file).map_err(disk_error)?;
        let cache_kilobytes = (cache_bytes / 2048).clamp(256, 1 << 20);
        let setup = format!(
            "PRAGMA page_size = 8192; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA locking_mode = EXCLUSIVE;
             PRAGMA cache_size = -{cache_kilobytes};
             CREATE TABLE record (number INTEGER PRIMARY KEY, key BLOB, body BLOB); BEGIN"
        );
        connection.execute_batch(&setup).map_err(disk_error)?;
        let fields = like.iter().map(|column| SortField::new(column.data_type().clone())).collect();
        let converter = Arc::new(RowConverter::new(fields).map_err(arrow_error)?);
        Ok(Self { connection: Mutex::new(connection), _file: file, converter })
    }

    pub fn push(&mut self, keys: &[ArrayRef], columns: &[ArrayRef]) -> Result<()> {
        let bodies = self.converter.convert_columns(columns).map_err(arrow_error)?;
        let mut insert = self
            .connection
            .get_mut()
            .prepare_cached("INSERT INTO record (key, body) VALUES (?, ?)")
            .map_err(disk_error)?;
        for (key, body) in key_bytes(keys).iter().zip(&bodies) {
            insert.execute((key.data(), body.data())).map_err(disk_error)?;
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.connection
            .get_mut()
            .execute_batch("CREATE INDEX by_key ON record (key, number, body); COMMIT")
            .map_err(disk_error)
    }

    /// The records that have the key of a wanted row. Those of one key are in order.
    pub fn fetch(&self, keys: &[ArrayRef], wanted: &BooleanBuffer) -> Result<Vec<ArrayRef>> {
        let keys = key_bytes(keys);
        let mut asked: Vec<&[u8]> = wanted.set_indices().map(|row| keys.row(row).data()).collect();
        asked.sort_unstable();
        asked.dedup();
        let (parser, mut found) = (self.converter.parser(), self.converter.empty_rows(asked.len(), 0));
        {
            let connection = self.connection.lock();
            let mut select = connection
                .prepare_cached("SELECT body FROM record WHERE key = ? ORDER BY number")
                .map_err(disk_error)?;
            for key in asked {
                let mut rows = select.query([key]).map_err(disk_error)?;
                while let Some(row) = rows.next().map_err(disk_error)? {
                    found.push(parser.parse(row.get_ref(0).map_err(disk_error)?.as_blob().map_err(disk_error)?));
                }
            }
        }
        self.converter.convert_rows(&found).map_err(arrow_error)
    }
}
