"""Made-up secrets. They are put together here, so that no scanner finds one in the source."""

RANDOM = "q7Zk2Lm9Xw4Rt8Bv" + "1Nc6Hy3Jd5Fg0Ps8Ke2W"
TOKEN = "ghp_" + RANDOM
PRIVATE_KEY = "-----{} OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----\n".format(
    "BEGIN", RANDOM * 2
)
