// A piece of a variable crosses to or from the device in one copy, with its padding, and the host converts its layout.
// Where the state has another order of dimensions, the piece lies far apart. It is then halved until each part is
// compact.
#include "buffers.h"
#include "platform/memory.h"

enum {
  MOST_IMAGE_BYTES = 2 * MOST_PIECE_BYTES,
  GAP_BYTES_WORTH_A_COPY = 64 << 10, // about what the bus carries in the time that one more copy takes
};

typedef struct {
  Queue *queue;
  const nncc_tensor_info *tensor;
  const int64_t *strides; // in the state
  Dims host_strides;
  bool is_upload;
  void *image; // room for a box's bytes in the state, from its first element to its last
} Transfer;

typedef struct {
  Dims shape;
  CUdeviceptr device;
  char *host;
} Box;

static size_t image_bytes(const Transfer *transfer, const Box *box) {
  int64_t last = 0;
  for (int d = 0; d < transfer->tensor->rank; d++)
    last += (box->shape.dims[d] - 1) * transfer->strides[d];
  return (last + 1) * type_bytes(transfer->tensor->type);
}

static size_t dense_bytes(const Transfer *transfer, const Box *box) {
  return element_count(transfer->tensor->rank, box->shape.dims) * type_bytes(transfer->tensor->type);
}

static nncc_status move_compact_box(const Transfer *transfer, const Box *box) {
  size_t bytes = image_bytes(transfer, box);
  if (!transfer->is_upload || bytes > dense_bytes(transfer, box)) { // what lies between the elements must stay
    TRY(download(transfer->queue, transfer->image, box->device, bytes));
    TRY(finish_work(transfer->queue));
  }
  const int64_t *shape = box->shape.dims, *host_strides = transfer->host_strides.dims;
  if (!transfer->is_upload) {
    copy_box(transfer->tensor, shape, box->host, host_strides, transfer->image, transfer->strides);
    return NNCC_OK;
  }
  copy_box(transfer->tensor, shape, transfer->image, transfer->strides, box->host, host_strides);
  TRY(upload(transfer->queue, box->device, transfer->image, bytes));
  return finish_work(transfer->queue);
}

static nncc_status move_box(const Transfer *transfer, Box box) {
  size_t bytes = image_bytes(transfer, &box);
  if (bytes <= MOST_IMAGE_BYTES && bytes <= 2 * dense_bytes(transfer, &box) + GAP_BYTES_WORTH_A_COPY)
    return move_compact_box(transfer, &box);
  int outermost = -1;
  for (int d = 0; d < transfer->tensor->rank; d++)
    if (box.shape.dims[d] > 1 && (outermost < 0 || transfer->strides[d] > transfer->strides[outermost]))
      outermost = d;
  int64_t size = box.shape.dims[outermost], half = size / 2, element = (int64_t)type_bytes(transfer->tensor->type);
  box.shape.dims[outermost] = half;
  TRY(move_box(transfer, box));
  box.shape.dims[outermost] = size - half;
  box.device += half * transfer->strides[outermost] * element;
  box.host += half * transfer->host_strides.dims[outermost] * element;
  return move_box(transfer, box);
}

static nncc_status move_piece(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                              const Piece *piece, void *data, bool is_upload) {
  int number = ON_HOST;
  TRY(locate(gpu_of(model), data, &number));
  if (number != ON_HOST)
    return FAIL(NNCC_ERROR_ARGUMENT,
                "variable %s: data is in a GPU's memory or in managed memory, and must be in the host's memory",
                tensor->name);
  if (piece->bytes == 0)
    return NNCC_OK;
  Transfer transfer = {.queue = &gpu_of(model)->queue,
                       .tensor = tensor,
                       .strides = placement->strides,
                       .host_strides = dense_strides(tensor->rank, piece->shape.dims),
                       .is_upload = is_upload};
  int64_t first = offset_of(tensor->rank, piece->start.dims, transfer.strides);
  Box box = {piece->shape, gpu_of(model)->state + placement->offset + first * type_bytes(tensor->type), data};
  transfer.image = allocate_memory(1, MIN(image_bytes(&transfer, &box), (size_t)MOST_IMAGE_BYTES));
  if (!transfer.image)
    return FAIL(NNCC_ERROR_RESOURCE, "out of memory for a copy of variable %s", tensor->name);
  nncc_status status = move_box(&transfer, box);
  free_memory(transfer.image);
  return status;
}

nncc_status download_piece(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                           const Piece *piece, void *data) {
  return move_piece(model, tensor, placement, piece, data, false);
}

nncc_status upload_piece(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                         const Piece *piece, const void *data) {
  return move_piece(model, tensor, placement, piece, (void *)data, true);
}
