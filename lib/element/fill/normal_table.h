/* |z| of a standard normal from its two-sided tail probability p = u / 2^32, for 1 <= u <= 2^32.
 * Row 2e + h covers u = (1 + h/2 + x) * 2^e for 0 <= x < 1/2, as a cubic in x, lowest power first,
 * that meets the exact inverse at both ends and two inner points. The error stays under 4e-05.
 * These numbers define the data behind a seed, so they never change. */
#ifndef ELEMENT_FILL_NORMAL_TABLE_H
#define ELEMENT_FILL_NORMAL_TABLE_H

#include "element/element.h"

typedef struct __attribute__((aligned(16))) cubic {
  float c0, c1, c2, c3;
} cubic;

ELEMENT_TABLE cubic normal_table[65] = {
    {0x1.95a11ap2F, -0x1.3aa23ap-3F, 0x1.1ba61p-4F, -0x1.ae3f4cp-6F},
    {0x1.919c6ep2F, -0x1.a85e66p-4F, 0x1.08b7dap-5F, -0x1.378e9cp-7F},
    {0x1.8ebc96p2F, -0x1.3fd36ap-3F, 0x1.201decp-4F, -0x1.b4ea48p-6F},
    {0x1.8aa6c8p2F, -0x1.af817p-4F, 0x1.0cf598p-5F, -0x1.3c7592p-7F},
    {0x1.87ba78p2F, -0x1.4547a6p-3F, 0x1.24ccaap-4F, -0x1.bbe5c8p-6F},
    {0x1.8392aap2F, -0x1.b7026cp-4F, 0x1.116852p-5F, -0x1.4198a2p-7F},
    {0x1.80994p2F, -0x1.4b04b6p-3F, 0x1.29b6c6p-4F, -0x1.c33842p-6F},
    {0x1.7c5e7cp2F, -0x1.bee9ap-4F, 0x1.161474p-5F, -0x1.46fcb6p-7F},
    {0x1.795744p2F, -0x1.51111ap-3F, 0x1.2ee13ep-4F, -0x1.cae8e8p-6F},
    {0x1.750884p2F, -0x1.c7405cp-4F, 0x1.1afee8p-5F, -0x1.4ca742p-7F},
    {0x1.71f2b8p2F, -0x1.577428p-3F, 0x1.3451b2p-4F, -0x1.d2ffc8p-6F},
    {0x1.6d8ed8p2F, -0x1.d0112ap-4F, 0x1.202d38p-5F, -0x1.529e6ap-7F},
    {0x1.6a69a4p2F, -0x1.5e363p-3F, 0x1.3a0e72p-4F, -0x1.db85fp-6F},
    {0x1.65ef68p2F, -0x1.d96806p-4F, 0x1.25a5a4p-5F, -0x1.58e91p-7F},
    {0x1.62b9dcp2F, -0x1.6560aep-3F, 0x1.401eap-4F, -0x1.e4858ep-6F},
    {0x1.5e27e8p2F, -0x1.e3529ap-4F, 0x1.2b6f3cp-5F, -0x1.5f8efep-7F},
    {0x1.5ae102p2F, -0x1.6cfe78p-3F, 0x1.468a52p-4F, -0x1.ee0a2ap-6F},
    {0x1.5635dp2F, -0x1.ede09cp-4F, 0x1.319208p-5F, -0x1.669908p-7F},
    {0x1.52dc6ep2F, -0x1.751c06p-3F, 0x1.4d5ac4p-4F, -0x1.f820e2p-6F},
    {0x1.4e1656p2F, -0x1.f9242ep-4F, 0x1.38173ap-5F, -0x1.6e113ap-7F},
    {0x1.4aa938p2F, -0x1.7dc7c6p-3F, 0x1.549a82p-4F, -0x1.016c54p-5F},
    {0x1.45c658p2F, -0x1.02992cp-3F, 0x1.3f095ap-5F, -0x1.760316p-7F},
    {0x1.424418p2F, -0x1.871288p-3F, 0x1.5c55b2p-4F, -0x1.072152p-5F},
    {0x1.3d425ap2F, -0x1.0911dap-3F, 0x1.467494p-5F, -0x1.7e7bd6p-7F},
    {0x1.39a966p2F, -0x1.910ffep-3F, 0x1.649a66p-4F, -0x1.0d3954p-5F},
    {0x1.348672p2F, -0x1.100a9cp-3F, 0x1.4e670ap-5F, -0x1.878ac6p-7F},
    {0x1.30d502p2F, -0x1.9bd768p-3F, 0x1.6d78fcp-4F, -0x1.13bfd2p-5F},
    {0x1.2b8e2ep2F, -0x1.1794a2p-3F, 0x1.56f13ep-5F, -0x1.9141b6p-7F},
    {0x1.27c24p2F, -0x1.a7847cp-3F, 0x1.7704a6p-4F, -0x1.1ac232p-5F},
    {0x1.225482p2F, -0x1.1fc478p-3F, 0x1.60269ap-5F, -0x1.9bb57ep-7F},
    {0x1.1e6bc8p2F, -0x1.b4387ep-3F, 0x1.815404p-4F, -0x1.22503p-5F},
    {0x1.18d3a6p2F, -0x1.28b2f4p-3F, 0x1.6a1e2p-5F, -0x1.a6feacp-7F},
    {0x1.14cb7ap2F, -0x1.c21bccp-3F, 0x1.8c8204p-4F, -0x1.2a7c6ep-5F},
    {0x1.0f04ecp2F, -0x1.327e6ap-3F, 0x1.74f346p-5F, -0x1.b33a7p-7F},
    {0x1.0ada3ap2F, -0x1.d15fe8p-3F, 0x1.98aee4p-4F, -0x1.335d1cp-5F},
    {0x1.04e092p2F, -0x1.3d4c4cp-3F, 0x1.80c722p-5F, -0x1.c08bb8p-7F},
    {0x1.008fbap2F, -0x1.e2425p-3F, 0x1.a601a8p-4F, -0x1.3d0ceap-5F},
    {0x1.f4baep1F, -0x1.494b8p-3F, 0x1.8dc1e4p-5F, -0x1.cf1caep-7F},
    {0x1.ebc462p1F, -0x1.f5107ap-3F, 0x1.b4a9e6p-4F, -0x1.47ac3cp-5F},
    {0x1.dee15cp1F, -0x1.56b798p-3F, 0x1.9c14ep-5F, -0x1.df20b8p-7F},
    {0x1.d58bdp1F, -0x1.0516bep-2F, 0x1.c4e252p-4F, -0x1.5362b2p-5F},
    {0x1.c81a78p1F, -0x1.65dd9ap-3F, 0x1.abfd4p-5F, -0x1.f0d718p-7F},
    {0x1.be596ep1F, -0x1.110d3ap-2F, 0x1.d6f406p-4F, -0x1.60615cp-5F},
    {0x1.b04652p1F, -0x1.772312p-3F, 0x1.bdc7aap-5F, -0x1.02474p-6F},
    {0x1.a60a6ep1F, -0x1.1ec198p-2F, 0x1.eb3b1ap-4F, -0x1.6ee598p-5F},
    {0x1.973d58p1F, -0x1.8b1106p-3F, 0x1.d1d536p-5F, -0x1.0d54f4p-6F},
    {0x1.8c735p1F, -0x1.2ea906p-2F, 0x1.01165ep-3F, -0x1.7f3d06p-5F},
    {0x1.7ccd7ap1F, -0x1.a26578p-3F, 0x1.e8a21p-5F, -0x1.19d39ep-6F},
    {0x1.715c7cp1F, -0x1.41681ep-2F, 0x1.0e2fap-3F, -0x1.91caeap-5F},
    {0x1.60b5d4p1F, -0x1.be309ep-3F, 0x1.0166f2p-4F, -0x1.28142cp-6F},
    {0x1.547d18p1F, -0x1.57ee66p-2F, 0x1.1d4ap-3F, -0x1.a70f8cp-5F},
    {0x1.429fd2p1F, -0x1.e0086ap-3F, 0x1.10928ap-4F, -0x1.387fap-6F},
    {0x1.357292p1F, -0x1.73a82p-2F, 0x1.2ee01cp-3F, -0x1.bfb1f2p-5F},
    {0x1.2213b8p1F, -0x1.0534aep-2F, 0x1.225268p-4F, -0x1.4b9f1ap-6F},
    {0x1.13b22ap1F, -0x1.96dec4p-2F, 0x1.438462p-3F, -0x1.dc8ca4p-5F},
    {0x1.fcc812p0F, -0x1.20be08p-2F, 0x1.37300ep-4F, -0x1.62268cp-6F},
    {0x1.dcdbfep0F, -0x1.c58648p-2F, 0x1.5bbdc2p-3F, -0x1.fec14ap-5F},
    {0x1.ad0a62p0F, -0x1.466b54p-2F, 0x1.4f6b5cp-4F, -0x1.7d0bdap-6F},
    {0x1.88bc2p0F, -0x1.03957ap-1F, 0x1.774d5ep-3F, -0x1.140144p-4F},
    {0x1.51692ap0F, -0x1.7e1056p-2F, 0x1.694f28p-4F, -0x1.9e1eacp-6F},
    {0x1.267d4cp0F, -0x1.363cc6p-1F, 0x1.916bbep-3F, -0x1.2eb78cp-4F},
    {0x1.c63812p-1F, -0x1.db386p-2F, 0x1.778c1ep-4F, -0x1.cfa398p-6F},
    {0x1.5956b8p-1F, -0x1.921974p-1F, 0x1.88ab22p-3F, -0x1.6bff54p-4F},
    {0x1.464966p-2F, -0x1.516dd2p-1F, 0x1.0ed3aap-4F, -0x1.723378p-5F},
    {0, 0, 0, 0},
};

#endif
