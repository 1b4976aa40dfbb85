<?xml version="1.0" encoding="utf-8"?>
<!-- SPDX-License-Identifier: Apache-2.0 -->
<configuration description="Tests sdcardfs-ext as booted, and in each tier">
    <target_preparer class="com.android.tradefed.targetprep.RootTargetPreparer" />

    <!-- The whole directory, with the module's data: a GSI has none of our files. -->
    <target_preparer class="com.android.tradefed.targetprep.PushFilePreparer">
        <option name="cleanup" value="true" />
        <option name="push-file" key="vts_sdcardfs_ext_test" value="/data/local/tmp/vts_sdcardfs_ext_test" />
    </target_preparer>

    <test class="com.android.tradefed.testtype.GTest">
        <option name="module-name" value="vts_sdcardfs_ext_test" />
        <option name="native-test-device-path" value="/data/local/tmp" />
        <option name="native-test-timeout" value="30m" />
    </test>
</configuration>
