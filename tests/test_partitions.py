from ampverify.partitions import (
    canonicalize_labels,
    enumerate_partitions,
    is_connected,
    list_blocks,
)


def test_partitions_no_constraint_returns_bell_numbers():
    assert [len(enumerate_partitions(size)) for size in range(7)] == [1, 1, 2, 5, 15, 52, 203]


def test_partitions_even_blocks_matches_filtered_enumeration():
    expected = [
        p for p in enumerate_partitions(6) if all(len(block) % 2 == 0 for block in list_blocks(p))
    ]
    assert enumerate_partitions(6, lambda size: size % 2) == expected


def test_renamed_arbitrary_labels_numbers_by_first_use():
    assert canonicalize_labels([7, 3, 7, 9]) == (0, 1, 0, 2)


def test_connected_chain_out_of_order_requires_every_link():
    assert is_connected([(0, 1), (2, 3), (1, 2)])
    assert not is_connected([(0, 1), (2, 3)])
