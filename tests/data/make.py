"""Writes the files beside this script, so that tests read what other programs write.

Needs the packages in requirements.txt, and LibreOffice's `soffice` on the PATH.
"""

import subprocess
import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl.utils.datetime import CALENDAR_MAC_1904

HERE = Path(__file__).parent
MOMENT = datetime.fromisoformat("2024-03-05T10:20:30.123")


def write_parquet(name: str, columns: dict[str, object], **options: object) -> None:
    pq.write_table(pa.table(columns), HERE / name, store_schema=False, **options)


def parquet_scalars() -> None:
    """A row of telling values, then a row of nulls."""
    values = {
        "flag": (True, pa.bool_()),
        "i8": (-128, pa.int8()),
        "u32": (2**32 - 1, pa.uint32()),
        "u64": (2**64 - 1, pa.uint64()),
        "f16": (1.5, pa.float16()),
        "f32": (0.1, pa.float32()),
        "f64": (1e-300, pa.float64()),
        "d32": (Decimal("-0.05"), pa.decimal128(5, 2)),
        "d64": (Decimal("12345678901234.5678"), pa.decimal128(18, 4)),
        "d128": (Decimal("-" + "9" * 28 + ".0000000001"), pa.decimal128(38, 10)),
        "d256": (Decimal("1" * 55 + ".25"), pa.decimal256(60, 2)),
        "day": (date(9999, 12, 31), pa.date32()),
        "clock": (time(23, 59, 59, 999999), pa.time64("us")),
        "wall": (MOMENT, pa.timestamp("ms")),
        "instant": (1709634030123456000, pa.timestamp("ns", "Asia/Tokyo")),
        "words": ("tab\there, é \\N", pa.string()),
        "bytes": (b"\x00\xff", pa.binary()),
        "uid": (uuid.UUID(int=0xAB << 120 | 1).bytes, pa.uuid()),
    }
    columns: dict[str, object] = {"id": [1, 2]}
    columns |= {name: pa.array([value, None], kind) for name, (value, kind) in values.items()}
    write_parquet("scalars.parquet", columns, store_decimal_as_integer=True, write_statistics=False)
    spark: dict[str, object] = {"id": [1], "moment": [MOMENT]}
    write_parquet("int96.parquet", spark, use_deprecated_int96_timestamps=True)


def parquet_nested() -> None:
    item = pa.struct([("price", pa.decimal128(30, 2)), ("days", pa.list_(pa.date32()))])
    items: list[object] = [
        {"price": Decimal("1.10"), "days": [date(2024, 3, 5), None]},
        None,
        {"days": []},
    ]
    columns = {
        "id": [1, 2, 3],
        "grid": pa.array([[[1, 2], [], None, [3]], [], None], pa.list_(pa.list_(pa.int64()))),
        "items": pa.array([items, None, []], pa.list_(item)),
        "names": pa.array([[(1, 'a"b'), (2, None)], [], None], pa.map_(pa.int32(), pa.string())),
    }
    write_parquet("nested.parquet", columns, data_page_version="2.0", compression="zstd")


def parquet_groups() -> None:
    """1,000 rows in row groups of 400, with many pages that carry checksums."""
    numbers = range(1, 1001)
    write_parquet(
        "groups.parquet",
        {"id": list(numbers), "tags": [[n % 7] * (n % 3) for n in numbers]},
        row_group_size=400,
        data_page_size=64,
        write_batch_size=100,
        write_page_checksum=True,
        use_dictionary=["tags"],
        column_encoding={"id": "DELTA_BINARY_PACKED"},
        compression="gzip",
    )


def parquet_duckdb() -> None:
    duckdb.execute(
        """COPY (SELECT 1 AS id, 12.5::DECIMAL(4,1) AS price, '{"a": [1]}'::JSON AS doc,
        TIMESTAMPTZ '2024-03-05 10:00:00+02' AS instant, {'x': [1.5::DOUBLE]} AS point,
        INTERVAL 3 DAY AS wait) TO ? (FORMAT parquet)""",
        [str(HERE / "duckdb.parquet")],
    )


def report() -> None:
    """A table as people lay it out: a title, margins, gaps, formulas and a sheet of notes."""
    book = openpyxl.Workbook()
    book.worksheets[0].title = "Notes"
    book.worksheets[0].append(["Prices are net."])
    sheet = book.create_sheet("Orders")
    for row in [
        ["Orders of March"],
        [],
        [None, "ID", "Code", None, "Price", "Day", "Placed At", "Opens", "Took", "Paid"],
        [
            None,
            1,
            "00420",
            None,
            0.1 + 0.2,
            MOMENT.date(),
            MOMENT,
            time(8, 30),
            timedelta(1.5),
            True,
        ],
        [],
        [None, 2, 420, None, "=1.1*3", None, None, None, None, False],
        [None, 3, " a & <b>\n", None, "=1/0"],
        [None, 4, "x"],
    ]:
        sheet.append(row)
    sheet["C6"].number_format = "00000"
    sheet["L8"] = "stray"
    book.save(HERE / "openpyxl.xlsx")
    book.epoch = CALENDAR_MAC_1904
    book.save(HERE / "1904.xlsx")


def resave(kind: str) -> None:
    """LibreOffice computes the formulas and shares the strings."""
    folder = HERE / "resaved"
    convert = ["soffice", "--headless", "--convert-to", kind, "--outdir", str(folder)]
    subprocess.run([*convert, str(HERE / "openpyxl.xlsx")], check=True)
    (folder / f"openpyxl.{kind}").replace(HERE / f"libreoffice.{kind}")
    folder.rmdir()


if __name__ == "__main__":
    parquet_scalars()
    parquet_nested()
    parquet_groups()
    parquet_duckdb()
    report()
    for extension in ["xlsx", "xls", "ods"]:
        resave(extension)
