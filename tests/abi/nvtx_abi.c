/* The shim's declarations of NVTX's interface for tools, against NVIDIA's header. It only has to compile. */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>

#include "ranges/nvtx_types.h"

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #ours)

SAME(TABLE_OF_CALLBACKS, NVTX_ETID_CALLBACKS);
SAME(MODULE_CORE, NVTX_CB_MODULE_CORE);
SAME(MODULE_DOMAINS, NVTX_CB_MODULE_CORE2);
SAME(DEPTH_NOT_TRACKED, NVTX_NO_PUSH_POP_TRACKING);
SAME(CORE_START_EX, NVTX_CBID_CORE_RangeStartEx);
SAME(CORE_START_A, NVTX_CBID_CORE_RangeStartA);
SAME(CORE_START_W, NVTX_CBID_CORE_RangeStartW);
SAME(CORE_END, NVTX_CBID_CORE_RangeEnd);
SAME(CORE_PUSH_EX, NVTX_CBID_CORE_RangePushEx);
SAME(CORE_PUSH_A, NVTX_CBID_CORE_RangePushA);
SAME(CORE_PUSH_W, NVTX_CBID_CORE_RangePushW);
SAME(CORE_POP, NVTX_CBID_CORE_RangePop);
SAME(DOMAIN_START_EX, NVTX_CBID_CORE2_DomainRangeStartEx);
SAME(DOMAIN_END, NVTX_CBID_CORE2_DomainRangeEnd);
SAME(DOMAIN_PUSH_EX, NVTX_CBID_CORE2_DomainRangePushEx);
SAME(DOMAIN_POP, NVTX_CBID_CORE2_DomainRangePop);
SAME(DOMAIN_REGISTER_A, NVTX_CBID_CORE2_DomainRegisterStringA);
SAME(DOMAIN_REGISTER_W, NVTX_CBID_CORE2_DomainRegisterStringW);
SAME(DOMAIN_CREATE_A, NVTX_CBID_CORE2_DomainCreateA);
SAME(DOMAIN_CREATE_W, NVTX_CBID_CORE2_DomainCreateW);
SAME(MESSAGE_NARROW, NVTX_MESSAGE_TYPE_ASCII);
SAME(MESSAGE_WIDE, NVTX_MESSAGE_TYPE_UNICODE);
SAME(MESSAGE_REGISTERED, NVTX_MESSAGE_TYPE_REGISTERED);
SAME(sizeof(struct nvtx_attributes), sizeof(nvtxEventAttributes_t));
SAME(offsetof(struct nvtx_attributes, size), offsetof(nvtxEventAttributes_t, size));
SAME(offsetof(struct nvtx_attributes, message_type), offsetof(nvtxEventAttributes_t, messageType));
SAME(offsetof(struct nvtx_attributes, message), offsetof(nvtxEventAttributes_t, message));
SAME(sizeof(struct nvtx_callbacks), sizeof(NvtxExportTableCallbacks));
SAME(EXTENSION_OF_PAYLOADS, NVTX_EXT_PAYLOAD_MODULEID);
SAME(PAYLOAD_PUSH, NVTX3EXT_CBID_nvtxRangePushPayload);
SAME(PAYLOAD_POP, NVTX3EXT_CBID_nvtxRangePopPayload);
SAME(PAYLOAD_START, NVTX3EXT_CBID_nvtxRangeStartPayload);
SAME(PAYLOAD_END, NVTX3EXT_CBID_nvtxRangeEndPayload);
SAME(offsetof(struct nvtx_segment, function_count), offsetof(nvtxExtModuleSegment_t, slotCount));
SAME(offsetof(struct nvtx_segment, functions), offsetof(nvtxExtModuleSegment_t, functionSlots));
SAME(offsetof(struct nvtx_extension, size), offsetof(nvtxExtModuleInfo_t, structSize));
SAME(offsetof(struct nvtx_extension, id), offsetof(nvtxExtModuleInfo_t, moduleId));
SAME(offsetof(struct nvtx_extension, segment_count), offsetof(nvtxExtModuleInfo_t, segmentsCount));
SAME(offsetof(struct nvtx_extension, segments), offsetof(nvtxExtModuleInfo_t, segments));
