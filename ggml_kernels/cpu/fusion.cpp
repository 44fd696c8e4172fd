// Finds the chains of operations that one kernel can do, so that what lies between them is never written.
#include "kernels.h"

#ifdef TIDE_CPU_KERNELS

#include "avx2.h"
#include "ggml-impl.h"

namespace tide::cpu {
namespace {

bool is_plain(const ggml_tensor * tensor) { return tensor->type == GGML_TYPE_F32 && ggml_is_contiguous(tensor); }

// Nodes in a row, each of which is the only one to read the one before.
class Chain {
  public:
    Chain(const ggml_cgraph * graph, int first) : graph_(graph), first_(first), last_(first) {}

    ggml_tensor * result() const { return graph_->nodes[last_]; }
    int added() const { return last_ - first_; }

    // Each of these takes the next node if it is of that kind, and returns its other operand.
    const float * take_with_row(ggml_op op) {
        const ggml_tensor * other = other_operand(op);
        return take_if(other && other->ne[0] == result()->ne[0] && ggml_nrows(other) == 1, other);
    }

    const float * take_residual() {
        const ggml_tensor * other = other_operand(GGML_OP_ADD);
        return take_if(other && ggml_are_same_shape(other, result()), other);
    }

    bool take_unary(ggml_unary_op op) {
        const ggml_tensor * node = next(GGML_OP_UNARY);
        const bool fits = node && ggml_get_unary_op(node) == op;
        return last_ += fits, fits;
    }

  private:
    const ggml_tensor * next(ggml_op op) const {
        const bool follows = ggml_can_fuse(graph_, last_, {result()->op, op}) && is_plain(graph_->nodes[last_ + 1]);
        return follows ? graph_->nodes[last_ + 1] : nullptr;
    }

    const ggml_tensor * other_operand(ggml_op op) const {
        const ggml_tensor * node = next(op);
        const ggml_tensor * other = node ? node->src[node->src[0] == result()] : nullptr;
        return other && is_plain(other) ? other : nullptr;
    }

    const float * take_if(bool fits, const ggml_tensor * operand) {
        last_ += fits;
        return fits ? static_cast<const float *>(operand->data) : nullptr;
    }

    const ggml_cgraph * graph_;
    int first_, last_;
};

// The allocator may give a chain's result the memory of an operand that a node before the last has finished with.
bool overlaps(const ggml_tensor * result, const float * operand, int64_t count) {
    const float * values = static_cast<const float *>(result->data);
    return operand && operand < values + ggml_nelements(result) && values < operand + count;
}

}  // namespace

int fused_matmul(const ggml_compute_params & params, const ggml_cgraph * graph, int node) {
    Chain chain(graph, node);
    const float * bias = chain.take_with_row(GGML_OP_ADD);
    const bool has_gelu = chain.take_unary(GGML_UNARY_OP_GELU);
    const float * residual = chain.take_residual();
    const bool has_relu = chain.take_unary(GGML_UNARY_OP_RELU);
    const ggml_tensor *op = graph->nodes[node], *weights = op->src[0];
    const bool is_safe = !overlaps(chain.result(), bias, op->ne[0]) &&
                         (chain.result()->data == residual || !overlaps(chain.result(), residual, ggml_nelements(op))) &&
                         !overlaps(chain.result(), static_cast<const float *>(weights->data), ggml_nbytes(weights) / 4);
    if (chain.added() == 0 || !is_safe) return 0;
    matmul(params, op, {chain.result(), bias, has_gelu, residual, has_relu});
    return chain.added();
}

int fused_norm(const ggml_compute_params & params, const ggml_cgraph * graph, int node) {
    const ggml_tensor *norm = graph->nodes[node], *input = norm->src[0];
    if (!is_plain(input) || norm->ne[0] % LANES != 0) return 0;
    Chain chain(graph, node);
    const float * weight = chain.take_with_row(GGML_OP_MUL);
    const float * bias = weight ? chain.take_with_row(GGML_OP_ADD) : nullptr;
    ggml_tensor * result = chain.result();
    const bool is_safe = !overlaps(result, weight, norm->ne[0]) &&
                         (result->data == input->data ||
                          !overlaps(result, static_cast<const float *>(input->data), ggml_nelements(input)));
    if (!bias || !is_safe) return 0;
    layer_norm(params, norm, weight, bias, result);
    return chain.added();
}

}  // namespace tide::cpu

#endif
