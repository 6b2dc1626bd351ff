"""What a work-item knows about its launch, and how work-items wait for each other."""

from mir.ir.opcode import CONVERGENT, EFFECTS, READS, define

FENCES = ("local", "global", "image")

# The operand is the dimension. Past the third, ids and offsets are 0 and sizes are 1.
G_GLOBAL_ID = define("G_GLOBAL_ID", "i = j", "The work-item's place in the launch.")
G_LOCAL_ID = define("G_LOCAL_ID", "i = j", "The work-item's place in its group.")
G_GROUP_ID = define("G_GROUP_ID", "i = j", "The group's place in the launch.")
G_GLOBAL_OFFSET = define("G_GLOBAL_OFFSET", "i = j", "The first global id.")
G_GLOBAL_SIZE = define("G_GLOBAL_SIZE", "i = j", "The number of work-items in the launch.")
G_LOCAL_SIZE = define("G_LOCAL_SIZE", "i = j", "The number of work-items in the group.")
G_ENQUEUED_LOCAL_SIZE = define(
    "G_ENQUEUED_LOCAL_SIZE", "i = j", "The group size that was asked for."
)
G_NUM_GROUPS = define("G_NUM_GROUPS", "i = j", "The number of groups.")
SIZE_QUERIES = (G_GLOBAL_SIZE, G_LOCAL_SIZE, G_ENQUEUED_LOCAL_SIZE, G_NUM_GROUPS)

G_WORK_DIM = define("G_WORK_DIM", "i =", "The number of dimensions of the launch.")
G_GLOBAL_INDEX = define("G_GLOBAL_INDEX", "i =", "The global id as one number, x fastest.")
G_LOCAL_INDEX = define("G_LOCAL_INDEX", "i =", "The local id as one number, x fastest.")

G_BARRIER = define(
    "G_BARRIER",
    "",
    "Waits for all work-items in the first scope, and makes the fenced memory agree in the second.",
    READS | EFFECTS | CONVERGENT,
    attributes=("scope", "scope", "fences"),
)
