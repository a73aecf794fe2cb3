# The placement tests start ranks with the real mpirun.
TEST_PACKAGES += openmpi-bin
