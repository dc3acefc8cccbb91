"""Runs moto with shards that split and merge as Kinesis documents it: records stay where they are, new ones go to the
open shards, and a closed shard that has been read gives no next iterator. By itself moto does none of that."""

from moto.kinesis.models import KinesisBackend, Stream
from moto.kinesis.utils import decompose_shard_iterator
from moto.server import main


def leaving_records(reshard):
    def resharded(stream, *arguments):
        records = {shard: shard.records for shard in stream.shards.values()}
        for shard in records:
            shard.records = type(shard.records)()
        try:
            reshard(stream, *arguments)
        finally:
            for shard, own in records.items():
                shard.records = own
        stream.shards = dict(sorted(stream.shards.items(), key=lambda item: not item[1].is_open))

    return resharded


def ending(get_records):
    def got(backend, arn, iterator, limit):
        following, records, behind = get_records(backend, arn, iterator, limit)
        stream, shard, _ = decompose_shard_iterator(iterator)
        return following if records or backend.streams[stream].shards[shard].is_open else None, records, behind

    return got


Stream.split_shard = leaving_records(Stream.split_shard)
Stream.merge_shards = leaving_records(Stream.merge_shards)
KinesisBackend.get_records = ending(KinesisBackend.get_records)
main()
