"""An edge list or a sparse matrix, as one checked edge list."""

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.index import ptr2index

from sgtgeo.nn.kernels.ops import check_range, group_edges


def is_integer(tensor: Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool)


class Edges:
    """The edges of one forward pass. Layers that share it sort them once.

    Args:
        adjacency: an edge list, or a sparse matrix with a row for each target.
        reverse: whether the edge list has the targets first.
        values: whether to read the entries of a sparse matrix, in place of ``edge_attr``.
        checked: whether the caller knows that every end is a node. Finding out waits for a GPU.

    Attributes:
        given: the adjacency whose entries are in the order of ``index``.
        index: int64 ``[2, num_edges]``, sources and then targets.
        values: the entries of a sparse matrix, if they were read.
    """

    def __init__(
        self,
        adjacency: Tensor,
        num_sources: int,
        num_targets: int,
        *,
        reverse: bool = False,
        values: bool = False,
        checked: bool = False,
    ) -> None:
        self.given, self.size = adjacency, (num_sources, num_targets)
        self.values: Tensor | None = None
        self._checked = checked
        self._groups: dict[bool, tuple[Tensor, Tensor]] = {}
        if not isinstance(adjacency, Tensor):
            raise ValueError(f"edge_index must be a tensor, dense or torch.sparse, not {type(adjacency).__name__}.")
        if adjacency.layout == torch.strided:
            index = adjacency.as_tensor() if isinstance(adjacency, EdgeIndex) else adjacency
            if index.dim() != 2 or index.size(0) != 2 or not is_integer(index):
                raise ValueError(
                    f"edge_index must be integers of shape [2, num_edges], not {index.dtype} {list(index.shape)}."
                )
            self.index = index.long().flip(0) if reverse else index.long()
        elif reverse:
            raise ValueError("flow='target_to_source' does not apply to a sparse matrix. Transpose it.")
        else:
            self._read_matrix(adjacency, values)

    def _read_matrix(self, matrix: Tensor, values: bool) -> None:
        if (matrix.size(1), matrix.size(0)) != self.size:
            raise ValueError(
                f"The sparse matrix is {matrix.size(0)} x {matrix.size(1)}, but x has {self.size[1]} targets "
                f"and {self.size[0]} sources. Pass the transposed adjacency, with a row for each target."
            )
        # As everywhere in PyG, scalar entries of a torch.sparse matrix only mark the edges.
        if values and matrix.dense_dim():
            matrix = self.given = matrix.coalesce() if matrix.layout == torch.sparse_coo else matrix
            self.values = matrix.values()
        targets, sources = _coordinates(matrix)
        self.index = torch.stack([sources, targets]).long()

    def check(self) -> None:
        """Raises ``IndexError`` for an edge whose end is not a node."""
        # Once for all layers, since each reading waits for a GPU.
        if not self._checked:
            check_range(self.index, *self.size)
            self._checked = True

    def add_nodes(self, count: int) -> None:
        """Appends nodes that have no edge."""
        self.check()
        self.size = (self.size[0] + count, self.size[1] + count)

    def grouped(self, *, by_target: bool) -> tuple[Tensor, Tensor]:
        """The result of ``group_edges``."""
        if by_target not in self._groups:
            self._groups[by_target] = group_edges(self.index, *self.size, by_target, not self._checked)
            # A compiler may drop or reorder the call that checked.
            self._checked = self._checked or not torch.compiler.is_compiling()
        return self._groups[by_target]


def _coordinates(matrix: Tensor) -> tuple[Tensor, ...]:
    """Rows and columns of the entries, in the order in which they are stored."""
    if matrix.layout == torch.sparse_coo:
        return matrix._indices().unbind()
    if matrix.layout == torch.sparse_csr:
        return ptr2index(matrix.crow_indices()), matrix.col_indices()
    if matrix.layout == torch.sparse_csc:
        return matrix.row_indices(), ptr2index(matrix.ccol_indices())
    raise ValueError(f"The layout {matrix.layout} is not supported. Convert it to COO, CSR or CSC.")
